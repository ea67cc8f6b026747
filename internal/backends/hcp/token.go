package hcp

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/text"
)

// cliConfig is the part of tofu's own configuration that holds logins. Its syntax is HCL 1.
type cliConfig struct {
	Credentials map[string]map[string]any `hcl:"credentials"`
	Helpers     map[string]*struct {
		Args []string `hcl:"args"`
	} `hcl:"credentials_helper"`
}

// findToken looks where tofu does, in its order.
func (a account) findToken(ctx context.Context) (string, error) {
	if token := cmp.Or(a.Token, tokenInEnvironment(a.Host)); token != "" {
		return token, nil
	}
	files, dir := cliConfigFiles()
	var token, helperName string
	var helperArguments []string
	for _, path := range files {
		config, err := readCLIConfig(path)
		if err != nil {
			return "", err
		}
		for host, credentials := range config.Credentials {
			if canonicalHost(host) == a.Host {
				token, _ = credentials["token"].(string)
			}
		}
		for name, helper := range config.Helpers {
			helperName, helperArguments = name, helper.Args
		}
	}
	if token == "" && helperName != "" {
		var err error
		if token, err = askHelper(ctx, dir, helperName, append(helperArguments, "get", a.Host)); err != nil {
			return "", err
		}
	}
	if token == "" {
		return "", fault.New(fault.PermissionDenied, "there is no token for %s", a.Host).WithHint("%s", a.loginHint())
	}
	return token, nil
}

func (a account) loginHint() string {
	if a.Token != "" {
		return backends.ArgumentLoginHint("token")
	}
	variable := "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(a.Host)
	return "Set " + variable + " to a user or team token, or run `tofu login " + a.Host + "`."
}

func tokenInEnvironment(host string) string {
	for _, pair := range os.Environ() {
		name, token, _ := strings.Cut(pair, "=")
		spelled, ok := strings.CutPrefix(name, "TF_TOKEN_")
		if ok && token != "" && canonicalHost(strings.NewReplacer("__", "-", "_", ".").Replace(spelled)) == host {
			return token
		}
	}
	return ""
}

// cliConfigFiles returns the files that exist, weakest first, and tofu's own folder.
func cliConfigFiles() (files []string, dir string) {
	var mains, dirs []string
	consider := func(root, folder string, names ...string) {
		if root != "" {
			dirs = append(dirs, filepath.Join(root, folder))
			for _, name := range names {
				mains = append(mains, filepath.Join(root, name))
			}
		}
	}
	if runtime.GOOS == "windows" {
		consider(os.Getenv("APPDATA"), "terraform.d", "tofu.rc", "terraform.rc")
	} else {
		consider(os.Getenv("HOME"), ".terraform.d", ".tofurc", ".terraformrc")
		consider(os.Getenv("XDG_CONFIG_HOME"), "opentofu", "opentofu/tofurc")
	}
	dir = cmp.Or(firstExisting(dirs...)...)
	if override := cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), os.Getenv("TERRAFORM_CONFIG")); override != "" {
		return firstExisting(override), dir
	}
	return append(firstExisting(mains...), filesIn(dir, "*.tfrc", "*.tfrc.json")...), dir
}

// firstExisting returns one path or none.
func firstExisting(paths ...string) []string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return []string{path}
		}
	}
	return nil
}

// filesIn matches names alone, since the folder's own path may hold "[" or "*".
func filesIn(dir string, patterns ...string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, entry.Name())
			return matches
		}) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func readCLIConfig(path string) (cliConfig, error) {
	var config cliConfig
	content, err := text.ReadFile(path)
	if err != nil {
		return config, fault.New(fault.Config, "cannot read tofu's CLI configuration: %w", err)
	}
	// The parser's own message may quote a token.
	if hcl.Unmarshal(content, &config) != nil {
		return config, fault.New(fault.Config, "tofu's CLI configuration %s is not valid", path)
	}
	return config, nil
}

func askHelper(ctx context.Context, dir, name string, arguments []string) (string, error) {
	program, plugins := "terraform-credentials-"+name, filepath.Join(dir, "plugins")
	patterns := []string{program, program + ".exe", program + "_v*"}
	found := append(filesIn(plugins, patterns...), filesIn(filepath.Join(plugins, runtime.GOOS+"_"+runtime.GOARCH), patterns...)...)
	if dir == "" || len(found) == 0 {
		return "", fault.New(fault.Config, "the credentials helper %s is not in tofu's plugins folder", program)
	}
	ctx, cancel := context.WithTimeout(ctx, limits.ServerSilence)
	defer cancel()
	output, err := exec.CommandContext(ctx, found[len(found)-1], arguments...).Output()
	if err != nil {
		return "", fault.New(fault.PermissionDenied, "the credentials helper %s failed: %w", program, cmp.Or(ctx.Err(), err))
	}
	var credentials struct{ Token string }
	if json.Unmarshal(output, &credentials) != nil {
		return "", fault.New(fault.PermissionDenied, "the credentials helper %s did not print a JSON object", program)
	}
	return credentials.Token, nil
}
