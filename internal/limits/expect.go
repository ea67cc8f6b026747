package limits

import (
	"bytes"
	"context"
	"io"
)

type expectedKey struct{}

// Expecting tells ReadAll what it will probably read. If it does, it returns
// those very bytes, so reading a state again takes no memory.
func Expecting(ctx context.Context, data []byte) context.Context {
	return context.WithValue(ctx, expectedKey{}, data)
}

// readExpected compares as it reads. Where r turns out to hold something else,
// it returns a reader that starts from the beginning.
func readExpected(ctx context.Context, r io.Reader, size int64) (same []byte, other io.Reader, _ error) {
	expected, _ := ctx.Value(expectedKey{}).([]byte)
	if len(expected) == 0 || size >= 0 && size != int64(len(expected)) {
		return nil, r, nil
	}
	chunk := make([]byte, min(len(expected), max(8<<10, len(expected)/256)))
	for matched := 0; ; {
		read, err := r.Read(chunk)
		switch ended := err == io.EOF; {
		case err != nil && !ended:
			return nil, nil, err
		case !bytes.HasPrefix(expected[matched:], chunk[:read]), ended && matched+read < len(expected):
			return nil, io.MultiReader(bytes.NewReader(expected[:matched]), bytes.NewReader(chunk[:read]), r), nil
		case ended:
			return expected, nil, nil
		}
		matched += read
	}
}
