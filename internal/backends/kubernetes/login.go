package kubernetes

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

type login struct {
	InCluster   bool     `arg:"in_cluster_config" env:"KUBE_IN_CLUSTER_CONFIG"`
	ConfigPath  string   `arg:"config_path" env:"KUBE_CONFIG_PATH"`
	ConfigPaths []string `arg:"config_paths"`
	Context     string   `arg:"config_context" env:"KUBE_CTX"`
	AuthInfo    string   `arg:"config_context_auth_info" env:"KUBE_CTX_AUTH_INFO"`
	Cluster     string   `arg:"config_context_cluster" env:"KUBE_CTX_CLUSTER"`
	Host        string   `arg:"host" env:"KUBE_HOST"`
	Username    string   `arg:"username" env:"KUBE_USER"`
	Password    string   `arg:"password,secret" env:"KUBE_PASSWORD"`
	Token       string   `arg:"token,secret" env:"KUBE_TOKEN"`
	Insecure    bool     `arg:"insecure" env:"KUBE_INSECURE"`
	Certificate string   `arg:"client_certificate" env:"KUBE_CLIENT_CERT_DATA"`
	Key         string   `arg:"client_key,secret" env:"KUBE_CLIENT_KEY_DATA"`
	CA          string   `arg:"cluster_ca_certificate" env:"KUBE_CLUSTER_CA_CERT_DATA"`
	Exec        *plugin  `arg:"exec"`
	// LoadConfigFile has no effect in tofu either.
	LoadConfigFile bool `arg:"load_config_file" env:"KUBE_LOAD_CONFIG_FILE"`
}

type plugin struct {
	APIVersion string            `arg:"api_version,required"`
	Command    string            `arg:"command,required"`
	Args       []string          `arg:"args"`
	Env        map[string]string `arg:"env,secret"`
}

func connect(l login, dir string, cache *memo.Cache) (*cluster, error) {
	switch {
	case l.ConfigPath != "":
		l.ConfigPaths = []string{l.ConfigPath}
	case len(l.ConfigPaths) == 0:
		l.ConfigPaths = filepath.SplitList(os.Getenv("KUBE_CONFIG_PATHS"))
	}
	for n, path := range l.ConfigPaths {
		l.ConfigPaths[n] = hclargs.Path(dir, path)
	}
	// A bare name is looked up in PATH.
	if l.Exec != nil && filepath.Base(l.Exec.Command) != l.Exec.Command {
		command, err := filepath.Abs(hclargs.Path(dir, l.Exec.Command))
		if err != nil {
			return nil, err
		}
		l.Exec.Command = command
	}
	return memo.Get(cache, l, func() (*cluster, error) {
		config, err := l.restConfig()
		if err != nil {
			return nil, err
		}
		return newCluster(config)
	})
}

func (l login) restConfig() (*rest.Config, error) {
	config, err := l.load()
	if err != nil {
		return nil, err
	}
	config.Host = cmp.Or(l.Host, config.Host)
	config.Username, config.Password = cmp.Or(l.Username, config.Username), cmp.Or(l.Password, config.Password)
	config.BearerToken, config.Insecure = cmp.Or(l.Token, config.BearerToken), l.Insecure || config.Insecure
	for data, given := range map[*[]byte]string{&config.CAData: l.CA, &config.CertData: l.Certificate, &config.KeyData: l.Key} {
		if given != "" {
			*data = []byte(given)
		}
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, "tofuseal never prompts"
	}
	return config, nil
}

// load accepts what tofu does and no more, so that no state is moved where tofu cannot follow.
func (l login) load() (*rest.Config, error) {
	if l.InCluster {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fault.New(fault.Config, "in_cluster_config is set: %w", err)
		}
		return config, nil
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: l.ConfigPaths}
	if len(l.ConfigPaths) == 1 {
		rules = &clientcmd.ClientConfigLoadingRules{ExplicitPath: l.ConfigPaths[0]}
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: l.Context, Context: kubeconfig.Context{AuthInfo: l.AuthInfo, Cluster: l.Cluster}}
	if l.Exec != nil {
		overrides.AuthInfo.Exec = l.Exec.config()
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	switch _, err := loader.RawConfig(); {
	case errors.Is(err, fs.ErrNotExist) && l.Host != "":
		return &rest.Config{}, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return nil, fault.New(fault.Config, "cannot read the kubeconfig: %w", err)
	case err != nil:
		// The parser's message can quote a credential.
		return nil, fault.New(fault.Config, "%s is not a valid kubeconfig", strings.Join(l.ConfigPaths, " or ")).
			WithHint(`"kubectl config view --kubeconfig FILE" shows what is wrong.`)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fault.New(fault.Config, "no kubeconfig names a cluster").
			WithHint("Set config_path, KUBE_CONFIG_PATH or in_cluster_config. As in tofu, a backend block does not use KUBECONFIG.")
	}
	if err != nil {
		return nil, fault.New(fault.Config, "cannot use the kubeconfig: %w", err)
	}
	return config, nil
}

func (p plugin) config() *kubeconfig.ExecConfig {
	config := &kubeconfig.ExecConfig{APIVersion: p.APIVersion, Command: p.Command, Args: p.Args, InteractiveMode: kubeconfig.NeverExecInteractiveMode}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		config.Env = append(config.Env, kubeconfig.ExecEnvVar{Name: name, Value: p.Env[name]})
	}
	return config
}
