package httpstate

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
)

func TestProbedVersionsGiveTheirRoomBack(t *testing.T) {
	p := &probed{room: semaphore.NewWeighted(10)}
	probe := func(url, content string) {
		read, err := p.read(t.Context(), &http.Response{Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(content)))})
		require.NoError(t, err)
		p.keep(url, read)
	}
	probe("a", "old")
	probe("a", "first")
	probe("b", "second")
	require.Nil(t, p.take("b"), "it did not fit")
	require.Equal(t, "first", string(p.take("a")))
	require.Nil(t, p.take("a"))
	require.True(t, p.room.TryAcquire(10))
}
