package readers

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Record is a data source as a stack's own state has it: with the values of its last read, also inside fetched modules.
type Record struct {
	stack.RemoteState
	// In and Environment say which of the stack's states.
	In, Environment string
}

// RecordedIn returns the terraform_remote_state instances in a payload.
func RecordedIn(payload *statefile.File) (found []stack.RemoteState) {
	if !text.ContainsAny(payload.Bytes, stack.RemoteStateType) {
		return nil
	}
	statefile.Walk(payload.Bytes, statefile.Visitor{
		Wants: func(resourceType string) bool { return resourceType == stack.RemoteStateType },
		Instance: func(instance statefile.Instance) {
			var attributes struct {
				Backend, Workspace string
				Config             struct{ Value ctyjson.SimpleJSONValue }
			}
			module, label, _ := strings.Cut(instance.Address, "data."+stack.RemoteStateType+".")
			state := stack.RemoteState{Name: strings.TrimPrefix(module, "module.") + label, Position: instance.Address, Config: hclargs.Values{}}
			state.Label, _, _ = strings.Cut(label, "[")
			if json.Unmarshal(instance.Attributes, &attributes) != nil {
				state.Err = fault.New(fault.Damaged, "its record in the state cannot be read")
			}
			if config := attributes.Config.Value; config.Type().IsObjectType() {
				state.Config = state.Config.With(config.AsValueMap())
			}
			state.Backend, state.Workspace = attributes.Backend, cmp.Or(attributes.Workspace, backends.DefaultWorkspace)
			found = append(found, state)
		},
	})
	return found
}

// addRecords lets a reader's own states settle what its configuration cannot tell.
func (x *Index) addRecords(ctx context.Context, files *stack.Files, r *reader) {
	records, err := x.tools.Records(ctx, files, r.variants[0].Config)
	if err != nil {
		if r.opaque = r.callsFetched || len(r.unresolved) > 0; r.callsFetched {
			r.unseen = err
		}
		return
	}
	configured, settled := slices.Clone(r.reads), map[string]bool{}
	for _, record := range records {
		read, err := x.locate(r.dir, record.In, record.RemoteState)
		open := slices.IndexFunc(r.unresolved, func(u Unresolved) bool { return u.state.Label == record.Label })
		known := slices.IndexFunc(configured, func(known Read) bool { return known.Name == read.Name })
		switch {
		case err != nil:
			continue
		case open >= 0:
			read.Path, read.Position, settled[record.Label] = r.unresolved[open].state.Path, r.unresolved[open].Position, true
		// A job may set other values than the files do.
		case known >= 0 && r.byVariables:
			read.Path, read.Position = configured[known].Path, configured[known].Position
		case known < 0 && r.callsFetched && strings.HasPrefix(record.Position, "module."):
			read.Position = disk.Display(r.dir) + ": " + record.Position
		default:
			continue // The configuration has it in full, or no longer has it.
		}
		states := []stack.RemoteState{read.RemoteState}
		if !slices.ContainsFunc(configured, func(known Read) bool { return known.Location == read.Location }) {
			states = x.tools.Follow(r.variants[0].Config, read)
		}
		for _, state := range states {
			if read, err := x.locate(r.dir, record.In, state); err == nil {
				read.Recorded = true
				read.variant = max(0, slices.IndexFunc(r.variants, func(v Variant) bool { return v.Environment == record.Environment }))
				r.add(read)
			}
		}
	}
	r.unresolved = slices.DeleteFunc(r.unresolved, func(u Unresolved) bool { return settled[u.state.Label] })
	r.opaque, r.partial = len(r.unresolved) > 0, r.partial && len(r.unresolved) > 0
}
