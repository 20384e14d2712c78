// Package proxy passes TCP on over loopback, and cuts or stalls it when told.
package proxy

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy lasts until the test ends.
type Proxy struct {
	Address string
	// stalledUntil is in Unix nanoseconds.
	stalledUntil atomic.Int64
	connections  sync.Map
}

// To passes each connection on to an address.
func To(t testing.TB, target string) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String()}
	t.Cleanup(func() { listener.Close(); p.Cut() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go p.pass(client, server)
			go p.pass(server, client)
		}
	}()
	return p
}

func (p *Proxy) pass(from, to net.Conn) {
	p.connections.Store(from, true)
	defer p.connections.Delete(from)
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		p.AwaitEndOfStall()
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			return
		}
	}
}

// Cut closes every connection that is open.
func (p *Proxy) Cut() {
	for conn := range p.connections.Range {
		conn.(net.Conn).Close()
	}
}

// Stall holds all data back for a time, and returns at once.
func (p *Proxy) Stall(d time.Duration) { p.stalledUntil.Store(time.Now().Add(d).UnixNano()) }

// AwaitEndOfStall returns once data is no longer held back.
func (p *Proxy) AwaitEndOfStall() { time.Sleep(time.Until(time.Unix(0, p.stalledUntil.Load()))) }
