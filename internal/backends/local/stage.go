package local

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// A stage holds the bytes of a write until they are safely in the live file:
//
//	magic, the old length (8 bytes), a CRC-32C of each old sector, the new bytes
//
// The checksums stand in for the old bytes, which may be plaintext. Writes tear
// between sectors, never inside one.
const (
	stageSuffix = ".tofuseal-stage"
	stageMagic  = "tofuseal stage 1\n"
	sectorSize  = 512
)

type stage struct {
	oldLength int
	oldSums   []byte
	data      []byte
}

func sectorSums(data []byte) []byte {
	table := crc32.MakeTable(crc32.Castagnoli)
	sums := make([]byte, 0, 4*(len(data)/sectorSize+1))
	for sector := range slices.Chunk(data, sectorSize) {
		sums = binary.BigEndian.AppendUint32(sums, crc32.Checksum(sector, table))
	}
	return sums
}

func (s *stateClient) writeStage(data, old []byte) error {
	header := binary.BigEndian.AppendUint64([]byte(stageMagic), uint64(len(old)))
	return disk.Write(s.beside(stageSuffix), 0o600, header, sectorSums(old), data)
}

func (s *stateClient) removeStage() error { return removeIfThere(s.beside(stageSuffix)) }

// readStage returns nil if there is none.
func (s *stateClient) readStage() (*stage, error) {
	content, err := os.ReadFile(s.beside(stageSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, describe(err)
	}
	if rest, ok := bytes.CutPrefix(content, []byte(stageMagic)); ok && len(rest) >= 8 {
		oldLength := binary.BigEndian.Uint64(rest)
		if sectors := oldLength/sectorSize + min(oldLength%sectorSize, 1); sectors <= uint64(len(rest)-8)/4 {
			return &stage{int(oldLength), rest[8 : 8+4*sectors], rest[8+4*sectors:]}, nil
		}
	}
	return nil, fault.New(fault.Damaged, "%s is not an unfinished write that this version of tofuseal knows", s.beside(stageSuffix)).
		WithHint("If a newer tofuseal left it, run that one again. Otherwise remove the file.")
}

// tore reports whether live is this write, begun and not finished: every sector
// is the new one or the old one. A later apply's file is neither.
func (st *stage) tore(live []byte) bool {
	if len(live) < st.oldLength || len(live) > max(st.oldLength, len(st.data)) || bytes.Equal(live, st.data) {
		return false
	}
	if bytes.HasPrefix(live, st.data) {
		return len(live) == st.oldLength // Only the truncation is missing.
	}
	sums, begun := sectorSums(live), false
	for start := 0; start < len(live); start += sectorSize {
		end, sum := min(start+sectorSize, len(live)), 4*start/sectorSize
		if start < st.oldLength && bytes.Equal(sums[sum:sum+4], st.oldSums[sum:sum+4]) {
			continue
		}
		if end > len(st.data) || !bytes.Equal(live[start:end], st.data[start:end]) {
			return false
		}
		begun = true
	}
	return begun
}

// finishStage completes a torn write, and discards a stage that was never begun
// or has been overtaken. The lock is held.
func (s *stateClient) finishStage(ctx context.Context) error {
	s.removeAbandonedStages()
	staged, err := s.readStage()
	if staged == nil {
		return err
	}
	live, err := readFile(ctx, s.locked)
	if err != nil {
		return err
	}
	if staged.tore(live.Data) {
		if err := s.overwrite(staged.data); err != nil {
			return describe(err)
		}
	}
	return s.removeStage()
}

// removeAbandonedStages clears up after a run that was killed while staging.
func (s *stateClient) removeAbandonedStages() {
	dir, prefix := filepath.Split(s.beside(stageSuffix))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(entry.Name(), disk.TempSuffix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
