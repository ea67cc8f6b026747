package statefile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/statefile"
)

func TestCompare(t *testing.T) {
	before := &statefile.File{Bytes: []byte(`{"outputs": {"url": {"value": "a"}}, "resources": [
		{"mode": "data", "type": "t", "name": "read", "instances": [{"attributes": {}}]},
		{"mode": "managed", "type": "t", "name": "same", "instances": [{"attributes": {"a": 1, "b": "<"}}]},
		{"mode": "managed", "type": "t", "name": "big", "instances": [{"attributes": {"n": 9007199254740993}}]},
		{"mode": "managed", "type": "t", "name": "many", "instances": [{"index_key": 0, "attributes": {}}, {"index_key": 1, "attributes": {}}]}]}`)}
	after := &statefile.File{Bytes: []byte(`{"outputs": {"url": {"value": "b"}}, "resources": [
		{"mode": "data", "type": "t", "name": "read", "instances": [{"attributes": {}}]},
		{"mode": "managed", "type": "t", "name": "same", "instances": [{"attributes": {"b":"\u003c","a":1}}]},
		{"mode": "managed", "type": "t", "name": "big", "instances": [{"attributes": {"n": 9007199254740992}}]},
		{"mode": "managed", "type": "t", "name": "many", "instances": [{"index_key": 0, "status": "tainted", "attributes": {}}]},
		{"mode": "managed", "module": "module.m", "type": "t", "name": "new", "instances": [{"attributes": {}}]}]}`)}
	dropped, added, changed := statefile.Compare(before.Inventory(), after.Inventory())
	assert.Equal(t, []string{"t.many[1]"}, dropped)
	assert.Equal(t, []string{"module.m.t.new"}, added)
	assert.Equal(t, []string{"output.url", "t.big", "t.many[0]"}, changed)
	assert.Equal(t, 4, before.CountResources())
}
