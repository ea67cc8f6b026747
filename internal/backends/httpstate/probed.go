package httpstate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/memo"
)

// probedBytes bounds what a whole run keeps. A version that finds no room is downloaded again.
const probedBytes = 128 << 20

// probed keeps what the search for versions has downloaded until ReadVersion
// asks for it, since each request counts against GitLab's quota.
type probed struct {
	room *semaphore.Weighted
	// contents are by URL.
	contents sync.Map
}

type roomKey struct{}

func newProbed(cache *memo.Cache) (*probed, error) {
	room, err := memo.Get(cache, roomKey{}, func() (*semaphore.Weighted, error) { return semaphore.NewWeighted(probedBytes), nil })
	return &probed{room: room}, err
}

var errNoRoom = errors.New("no room")

// read returns nil for a version that does not fit. Any other result takes up
// room until it has been kept and taken.
func (p *probed) read(_ context.Context, response *http.Response) ([]byte, error) {
	buffer := &measured{room: p.room}
	_, err := io.Copy(buffer, response.Body)
	if err == nil {
		return buffer.content.Bytes(), nil
	}
	p.room.Release(int64(buffer.content.Len()))
	if errors.Is(err, errNoRoom) {
		return nil, nil
	}
	return nil, err
}

func (p *probed) keep(url string, content []byte) {
	if earlier, found := p.contents.Swap(url, content); found {
		p.room.Release(int64(len(earlier.([]byte))))
	}
}

// take returns nil if the version is not kept.
func (p *probed) take(url string) []byte {
	kept, _ := p.contents.LoadAndDelete(url)
	content, _ := kept.([]byte)
	p.room.Release(int64(len(content)))
	return content
}

// measured takes room as it grows, since a reply need not tell its length.
type measured struct {
	room    *semaphore.Weighted
	content bytes.Buffer
}

func (m *measured) Write(data []byte) (int, error) {
	if !m.room.TryAcquire(int64(len(data))) {
		return 0, errNoRoom
	}
	return m.content.Write(data)
}
