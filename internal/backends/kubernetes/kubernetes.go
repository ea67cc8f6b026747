// Package kubernetes is OpenTofu's "kubernetes" backend: one gzipped Secret for
// each workspace, locked by a Lease.
package kubernetes

import (
	"context"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Kind describes the backend.
func Kind() backends.Kind {
	return backends.Kind{
		Type:            "kubernetes",
		Secrets:         hclargs.Secrets[config](),
		SecretVariables: map[string]string{"password": "KUBE_PASSWORD", "token": "KUBE_TOKEN", "client_key": "KUBE_CLIENT_KEY_DATA"},
		Blocks:          []string{"exec"},
		LocationArgs:    []string{"secret_suffix", "namespace"},
		Open:            func(settings backends.Settings) (backends.Backend, error) { return open(settings) },
		Schemes:         []string{"kubernetes"},
		ParseURL:        parseURL,
		Inherits:        true,
		Under:           under,
	}
}

const (
	stateLabel     = "tfstate"
	suffixLabel    = "tfstateSecretSuffix"
	workspaceLabel = "tfstateWorkspace"
)

type config struct {
	login
	Suffix    string            `arg:"secret_suffix,required"`
	Namespace string            `arg:"namespace" env:"KUBE_NAMESPACE" default:"default"`
	Labels    map[string]string `arg:"labels"`
}

type backend struct {
	config  config
	cluster *cluster
}

func open(settings backends.Settings) (*backend, error) {
	config, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	if len(validation.IsDNS1123Label(config.Namespace)) > 0 {
		return nil, fault.New(fault.Config, "%q is not a valid Kubernetes namespace", config.Namespace)
	}
	if !validPlace(backends.DefaultWorkspace, config.Suffix) {
		return nil, fault.New(fault.Config, "the secret_suffix %q cannot be part of a Secret's name", config.Suffix).WithHint(nameHint)
	}
	cluster, err := connect(config.login, settings.Dir, settings.Cache)
	if err != nil {
		return nil, err
	}
	return &backend{config, cluster}, nil
}

const nameHint = `Use at most 63 lower-case letters, digits, "-" and ".", with a letter or digit at each end.`

func secretName(workspace, suffix string) string { return "tfstate-" + workspace + "-" + suffix }

func validPlace(workspace, suffix string) bool {
	return len(validation.IsDNS1123Subdomain(secretName(workspace, suffix)))+
		len(validation.IsValidLabelValue(workspace))+len(validation.IsValidLabelValue(suffix)) == 0
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Locks: true, ConditionalWrites: true, Server: strings.TrimSuffix(b.cluster.server.String(), "/"), Name: b.config.Suffix,
		UnseenCopies: "etcd's older revisions, snapshots and backups",
	}
}

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	secrets, err := b.listSecrets(ctx, stateLabel+"=true,"+suffixLabel+"="+b.config.Suffix)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, secret := range secrets {
		if name := secret.Metadata.Labels[workspaceLabel]; name != "" {
			names = append(names, name)
		}
	}
	return backends.WithDefault(names), nil
}

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	return b.stateClient(workspace, b.config.Suffix)
}

func (b *backend) stateClient(workspace, suffix string) (*stateClient, error) {
	if !validPlace(workspace, suffix) {
		return nil, fault.New(fault.Unsupported, "Kubernetes cannot hold a state named %q", secretName(workspace, suffix)).WithHint(nameHint)
	}
	return &stateClient{backend: b, workspace: workspace, suffix: suffix, name: secretName(workspace, suffix)}, nil
}

// Scratch has a suffix of its own, so tofu never lists it as a workspace.
func (b *backend) Scratch(name string) (backends.Scratch, error) {
	stateClient, err := b.stateClient(backends.DefaultWorkspace, name)
	return scratch{stateClient}, err
}

type scratch struct{ *stateClient }

func (s scratch) Remove(ctx context.Context) error {
	if err := s.secrets().remove(ctx, s.name); err != nil {
		return err
	}
	return s.leases().remove(ctx, s.leaseName())
}

// label gives meta every label. Terraform finds a state by all of them, and
// overwrites a Secret that lacks one. A standard label that is already there
// stays, since the stack's own labels may have replaced it.
func (s *stateClient) label(meta *metav1.ObjectMeta) {
	labels := map[string]string{
		stateLabel: "true", suffixLabel: s.suffix, workspaceLabel: s.workspace, "app.kubernetes.io/managed-by": "terraform",
	}
	maps.Copy(labels, meta.Labels)
	maps.Copy(labels, s.config.Labels)
	meta.Labels = labels
}
