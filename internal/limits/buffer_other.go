//go:build !linux

package limits

func preparePages([]byte) {}
