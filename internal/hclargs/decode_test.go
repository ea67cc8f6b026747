package hclargs_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

type Login struct {
	Token string `arg:"token,secret" env:"ARGS_TEST_A,ARGS_TEST_B"`
}

type role struct {
	ARN   string `arg:"arn,required"`
	Token string `arg:"token,secret"`
}

type config struct {
	Login
	Name    string   `arg:"name,required"`
	Retries int      `arg:"retries" default:"5"`
	Lock    *bool    `arg:"lock"`
	Files   []string `arg:"files"`
	AAD     []byte   `arg:"aad"`
	Role    *role    `arg:"role"`
}

func TestDecodeConvertsAndFallsBack(t *testing.T) {
	t.Setenv("ARGS_TEST_A", "")
	t.Setenv("ARGS_TEST_B", "from-env")
	values := hclargs.Strings(map[string]string{"lock": "false", "role.arn": "r"}).With(hclargs.Values{
		"name":  cty.StringVal("n").Mark(hclargs.Sensitive),
		"files": cty.TupleVal([]cty.Value{cty.StringVal("a")}),
		"aad":   cty.TupleVal([]cty.Value{cty.NumberIntVal(255)}),
		"unset": cty.NullVal(cty.String),
	})
	got, err := hclargs.Decode[config](values)
	require.NoError(t, err)
	require.Equal(t, config{Login{"from-env"}, "n", 5, new(false), []string{"a"}, []byte{255}, &role{ARN: "r"}}, got)
}

func TestDecodeNamesTheArgumentAndHidesTheValue(t *testing.T) {
	for want, pairs := range map[string]map[string]string{
		`the argument "name" is required`:               {},
		`the argument "label" is not supported`:         {"label": "secret"},
		`the argument "retries" must be a valid number`: {"name": "n", "retries": "secret"},
		`the argument "role.arn" is required`:           {"name": "n", "role.token": "secret"},
	} {
		_, err := hclargs.Decode[config](hclargs.Strings(pairs))
		require.EqualError(t, err, want)
		require.Equal(t, fault.Config, fault.ReasonOf(err))
	}
}

func TestWithoutSecrets(t *testing.T) {
	values := hclargs.Strings(map[string]string{"name": "n", "token": "t", "role.arn": "r", "role.token": "t"})
	require.Equal(t, hclargs.Strings(map[string]string{"name": "n", "role.arn": "r"}), values.Without(hclargs.Secrets[config]()...))
}
