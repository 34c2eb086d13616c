package host

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAConnectionTooManyWaitsForAPlace(t *testing.T) {
	dir := must(os.MkdirTemp("", "host")) //nolint:usetesting // a socket's path must be short
	defer os.RemoveAll(dir)
	hub := must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "s")}))
	defer hub.Close()
	port := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer port.Close()
	go Forward(t.Context(), port, hub.Addr().String())

	var ends []net.Conn
	defer func() {
		for _, end := range ends {
			end.Close()
		}
	}()
	for i := range maxConnections + 1 {
		if ends = append(ends, must(net.Dial("tcp", port.Addr().String()))); i < maxConnections {
			ends = append(ends, must(hub.Accept()))
		}
	}
	_ = hub.SetDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := hub.Accept(); err == nil {
		t.Fatal("it was forwarded at once")
	}
	ends[0].Close()
	ends[1].Close()
	_ = hub.SetDeadline(time.Now().Add(time.Minute))
	must(hub.Accept()).Close()
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:8417": true, "[::1]:0": true, "localhost:8417": true,
		"0.0.0.0:8417": false, "[::]:8417": false, ":8417": false, "192.0.2.1:8417": false, "example.com:8417": false, "127.0.0.1": false, "": false,
	} {
		if _, err := Loopback(address); (err == nil) != want {
			t.Errorf("%q: got %v", address, err)
		}
	}
}
