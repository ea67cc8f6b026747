//go:build interop

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/forge"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// A page is tested from each comment "<!-- test: START -->" to the next:
//
//   - START names one or more of the starts below, which prepare a clone that holds the example stack.
//   - Then its sh blocks run in one shell. A line must succeed, or end in "# exits N" and exit with N.
//   - "<!-- run: COMMAND -->" is a line that the reader does not see.
//   - Each bucket "acme-NAME" and each AWS key "alias/NAME" exists, on a fake.
var starts = map[string]string{
	"local": "",
	"s3": `
		put s3://acme-states/app.tfstate "$(cat terraform.tfstate)"
		put s3://acme-states/env:/staging/app.tfstate "$(cat terraform.tfstate.d/staging/terraform.tfstate)"
		rm -r terraform.tfstate*
		printf 'terraform {\n  backend "s3" {\n    bucket = "acme-states"\n    key = "app.tfstate"\n    region = "us-east-1"\n' >backend.tf
		printf '    use_lockfile = true\n    use_path_style = true\n  }\n}\n' >>backend.tf
		publish`,
	"monorepo": `
		settings() { printf 'bucket = "acme-states"\nkey = "%s.tfstate"\nregion = "us-east-1"\nuse_path_style = true\n' "$1"; }
		for stack in network web; do
			mkdir $stack && cp *.tf $stack
			put s3://acme-states/$stack.tfstate "$(cat terraform.tfstate)"
			printf 'terraform {\nbackend "s3" {\n%s\n}\n}\n' "$(settings $stack)" >$stack/backend.tf
		done
		printf 'data "terraform_remote_state" "network" {\nbackend = "s3"\nconfig = {\n%s\n}\n}\n' "$(settings network)" >web/data.tf
		rm -r *.tf terraform.tfstate*
		publish`,
	"terragrunt": `
		mkdir db && mv *.tf db
		put s3://acme-states/db.tfstate "$(cat terraform.tfstate)"
		rm -r terraform.tfstate*
		printf 'include "root" {\npath = find_in_parent_folders("root.hcl")\n}\n' >db/terragrunt.hcl
		printf 'remote_state {\nbackend = "s3"\ngenerate = { path = "backend.tf", if_exists = "overwrite" }\nconfig = {\n' >root.hcl
		printf 'bucket = "acme-states"\nkey = "${path_relative_to_include()}.tfstate"\nregion = "us-east-1"\nuse_path_style = true\n' >>root.hcl
		printf 'endpoints = { s3 = "%s" }\nskip_credentials_validation = true\n}\n}\n' "$AWS_ENDPOINT_URL" >>root.hcl
		publish`,
	"encrypted": `
		tofuseal run encrypt --key aws:alias/tofu-state --allow-unmerged
		publish`,
}

const guidePrelude = `set -euo pipefail
trap 'echo "exit $? from: $BASH_COMMAND" >&2' ERR
put() {
	curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -X PUT --data-binary "$2" \
		-H "x-amz-content-sha256: $(printf %s "$2" | sha256sum | cut -c-64)" "$AWS_ENDPOINT_URL/${1#s3://}"
}
publish() { git add . && git commit -qm Start && git push -q; }
`

var (
	guidePart    = regexp.MustCompile("(?m)<!-- test: (.*) -->|<!-- run: (.*) -->|^ *```sh\n(?s:(.*?))^ *```")
	expectedExit = regexp.MustCompile(`(?m)^(.*\S) +#.*\bexits (\d)$`)
	standIn      = regexp.MustCompile(`acme-[a-z-]+|alias/[a-z0-9-]+`)
)

func TestInteropGuides(t *testing.T) {
	t.Parallel()
	for path, page := range fixtures.Manual(t) {
		var scripts []string
		for _, part := range guidePart.FindAllStringSubmatch(page, -1) {
			if part[1] != "" {
				scripts = append(scripts, guidePrelude)
				for start := range strings.SplitSeq(part[1], ", ") {
					require.Contains(t, starts, start, path)
					scripts[len(scripts)-1] += starts[start] + "\n"
				}
				continue
			}
			require.NotEmpty(t, scripts, "%s has an sh block before its first test comment", path)
			scripts[len(scripts)-1] += expectedExit.ReplaceAllString(part[2]+part[3], `code=0; $1 || code=$$?; [ $$code = $2 ]`) + "\n"
		}
		for i, script := range scripts {
			t.Run(fmt.Sprint(path, "-", i+1), func(t *testing.T) {
				t.Parallel()
				follow(t, script)
			})
		}
	}
}

func follow(t *testing.T, script string) {
	f := forge.New(t, nil)
	require.NoError(t, os.CopyFS(f.Developer.Dir, os.DirFS(fixtures.Path("fixtures", "data", "example", "app"))))
	f.Developer.Write(".gitignore", ".terraform*\n*.tfstate*\n")
	f.Push()

	made := map[string]string{}
	script = standIn.ReplaceAllStringFunc(script, func(name string) string {
		switch {
		case made[name] != "":
		case strings.HasPrefix(name, "alias/"):
			made[name] = aws.NewKey(t).Alias
		default:
			made[name] = aws.NewBucket(t, aws.Locks{File: true}).Name()
		}
		return made[name]
	})
	shell := f.Developer.With(aws.Env(t), pathWith(programs.Path(t, "tofu"), cli.Binary(t)), site.Env{"TMPDIR": t.TempDir()})
	shell.Path = "bash"
	result := shell.Try("-c", "exec 2>&1\n"+script)
	t.Log(result.Stdout)
	require.Zero(t, result.Code)
}
