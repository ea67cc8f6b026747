package configedit

import (
	"slices"
	"sync"
)

// dirLocks keeps apart the edits that have a directory in common.
type dirLocks struct {
	// all is shared by the edits that hold their directories.
	all sync.RWMutex

	mutex sync.Mutex
	// held has, for each directory that is taken, a channel that closes when it is free.
	held map[string]chan struct{}
}

// take holds none of the directories while it waits for one. Stacks that read each other would otherwise all wait in one line.
func (l *dirLocks) take(dirs []string) (release func()) {
	l.all.RLock()
	freed := make(chan struct{})
	for busy := l.try(dirs, freed); busy != nil; busy = l.try(dirs, freed) {
		<-busy
	}
	return func() {
		l.mutex.Lock()
		for _, dir := range dirs {
			delete(l.held, dir)
		}
		l.mutex.Unlock()
		close(freed)
		l.all.RUnlock()
	}
}

// try takes all the directories, or returns what to wait for.
func (l *dirLocks) try(dirs []string, freed chan struct{}) (busy <-chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if i := slices.IndexFunc(dirs, func(dir string) bool { return l.held[dir] != nil }); i >= 0 {
		return l.held[dirs[i]]
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	for _, dir := range dirs {
		l.held[dir] = freed
	}
	return nil
}
