package estate

import (
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/state"
)

// recordedPast is what the lock file adds to the search for a state's backups.
func (s *Stack) recordedPast(h *state.Handle) backups.Past {
	if len(s.lockFile.Pins)+len(s.Sources()) == 0 {
		return backups.Past{}
	}
	pin, _ := s.Pin(h)
	past := backups.Past{Lineage: pin.Lineage, Serial: pin.Serial}
	for _, source := range s.Sources() {
		id := backups.StateID{Location: source.Location, Server: source.Server}
		if !backends.IsURL(id.Location) {
			id.Location = disk.Real(disk.From(s.Config().Dir(), id.Location))
		}
		past.Sources = append(past.Sources, backups.Source{StateID: id, Lineage: source.Lineage})
	}
	return past
}
