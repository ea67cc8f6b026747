package commandline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/commandline"
)

// typed takes targets and NAME:VALUE flags of "run encrypt".
func typed(targets string, flags ...string) *commandline.Line {
	common := map[string]bool{"var": true, "backend-config": true, "exclude": true, "include": true, "env": true, "key": true, "backup-dir": true}
	l := &commandline.Line{
		Command: "run encrypt", Targets: strings.Fields(targets), Shown: "app s3://states/prod/app",
		FlagsOf: map[string]map[string]bool{"run encrypt": common, "purge": common, "unlock": {"backend-config": true, "env": true}},
	}
	for _, flag := range flags {
		name, value, hasValue := strings.Cut(flag, ":")
		if l.Flags = append(l.Flags, commandline.Flag{Name: name}); hasValue {
			l.Flags[len(l.Flags)-1].Value = &value
		}
	}
	return l
}

func TestSuggestedCommands(t *testing.T) {
	all, app := commandline.Scope{}, commandline.Scope{Stacks: []string{"my app"}, Environments: []string{"prod"}}
	for want, got := range map[string]string{
		"run encrypt ./... --key aws:k":                                    typed("./...", "dry-run", "key:aws:k").Again(all, "dry-run"),
		"run encrypt 'my app' --key aws:k":                                 typed("./...", "exclude:x", "key:aws:k").Again(app),
		"run encrypt ./-x":                                                 typed("./...").Again(commandline.Scope{Stacks: []string{"-x"}}),
		"purge ./... --exclude x --backup-dir b --yes":                     typed("./...", "exclude:x", "key:aws:k", "backup-dir:b").Complete("tofuseal purge ./... --yes", all),
		"purge ./... --backend-config b.hcl --include 'my app' --env prod": typed("./...", "backend-config:b.hcl").Complete("tofuseal purge", app),
		"unlock 7 app --backend-config key=k":                              typed("./...", "backend-config:key=k", "backup-dir:b").Complete("tofuseal unlock 7 app", all),
		"purge 's3://b/k?use_path_style=true' --key aws:k":                 typed("s3://b/?use_path_style=true", "key:aws:k").Complete("tofuseal purge s3://b/k", all),

		"run encrypt --var env=prod # add --var password":                  typed("", "var:env=prod", "var:password=hunter2").Again(all),
		"run encrypt # add --backend-config secret_key":                    typed("", "backend-config:secret_key=hunter2").Again(all),
		"run encrypt pg://db/app # add the URL's login and query":          typed("pg://me:hunter2@db/app").Again(all),
		"run encrypt --backup-dir s3://b/ # add the URL's login and query": typed("", "backup-dir:s3://b/?token=hunter2").Again(all),
	} {
		assert.Equal(t, "tofuseal "+want, got)
	}
}
