package work

import (
	"sync"
)

// Event calls its handlers in the goroutine that fires it, in the order in which they subscribed.
// The zero value is ready, and is safe for concurrent use.
type Event[T any] struct {
	mu       sync.RWMutex
	handlers []func(T)
}

// Subscribe adds a handler.
func (e *Event[T]) Subscribe(handler func(T)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handlers = append(e.handlers, handler)
}

// Fire returns once every handler has returned.
func (e *Event[T]) Fire(value T) {
	e.mu.RLock()
	handlers := e.handlers
	e.mu.RUnlock()
	for _, handler := range handlers {
		handler(value)
	}
}
