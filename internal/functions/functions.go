// Package functions has those of OpenTofu's functions that can decide a location or a key.
// Where it cannot give tofu's result, it fails in a way that try and can do not catch.
package functions

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tofuseal/tofuseal/internal/fault"
)

const corePrefix = "core::"

// evaluation is one use of the functions. It is not safe for concurrent use.
type evaluation struct {
	dir   string
	table map[string]function.Function
	// refusal is the first failure that tofu may not have had.
	refusal error
	// depth counts the templates being rendered.
	depth int
}

// For returns the functions to evaluate exprs with, or refuses one that they call.
// dir is where tofu runs, spelled as the shell has it.
func For(dir func() string, exprs ...hcl.Expression) (map[string]function.Function, error) {
	if !slices.ContainsFunc(exprs, func(expr hcl.Expression) bool { return len(Calls(expr)) > 0 }) {
		return nil, nil
	}
	e := &evaluation{dir: dir(), table: maps.Clone(pure())}
	add(e.table, e.fileFunctions())
	add(e.table, map[string]function.Function{
		"try": e.unlessRefused(tryfunc.TryFunc), "can": e.unlessRefused(tryfunc.CanFunc),
		"templatefile": e.templateFunction(e.readText), "templatestring": e.templateFunction(asItIs),
	})
	// tofu takes more spellings of addresses and private keys than these do, and has no limit on what it expands.
	for name, f := range map[string]function.Function{
		"cidrhost": cidr.HostFunc, "cidrnetmask": cidrNetmask, "cidrsubnet": cidr.SubnetFunc,
		"cidrsubnets": cidr.SubnetsFunc, "cidrcontains": cidrContains, "rsadecrypt": crypto.RsaDecryptFunc,
		"base64gunzip": ofText(base64Gunzip),
	} {
		add(e.table, map[string]function.Function{name: e.refusingFailures(name, f)})
	}
	// For these arguments, the result depends on the version of cty that tofu was built with.
	add(e.table, map[string]function.Function{
		"contains": e.refusingIf("contains", stdlib.ContainsFunc, func(in []cty.Value) bool { return in[1].IsNull() }),
		"signum": e.refusingIf("signum", stdlib.SignumFunc, func(in []cty.Value) bool {
			_, accuracy := in[0].AsBigFloat().Int64()
			return accuracy != big.Exact
		}),
	})
	return e.table, checkCalls(exprs, e.table)
}

func add(table, more map[string]function.Function) map[string]function.Function {
	for name, f := range more {
		table[name], table[corePrefix+name] = f, f
	}
	return table
}

// refuse records that tofuseal, and maybe not tofu, has failed.
func (e *evaluation) refuse(err error) error {
	e.refusal = cmp.Or(e.refusal, err)
	return err
}

func (e *evaluation) refuseCall(name string) (cty.Value, error) {
	return cty.NilVal, e.refuse(fault.New(fault.Config, "tofuseal cannot evaluate %s() with these arguments", name))
}

func (e *evaluation) unlessRefused(f function.Function) function.Function {
	return like(f, func(in []cty.Value) (cty.Value, error) {
		value, err := f.Call(in)
		return value, cmp.Or(e.refusal, err)
	})
}

func (e *evaluation) refusingFailures(name string, f function.Function) function.Function {
	return like(f, func(in []cty.Value) (cty.Value, error) {
		if value, err := f.Call(in); err == nil {
			return value, nil
		}
		return e.refuseCall(name)
	})
}

func (e *evaluation) refusingIf(name string, f function.Function, doubtful func([]cty.Value) bool) function.Function {
	return like(f, func(in []cty.Value) (cty.Value, error) {
		if doubtful(in) {
			return e.refuseCall(name)
		}
		return f.Call(in)
	})
}

// like returns a function with the parameters of f.
func like(f function.Function, call func([]cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: f.Params(), VarParam: f.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(in []cty.Value, _ cty.Type) (cty.Value, error) { return call(in) },
	})
}
