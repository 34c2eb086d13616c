package host

import "testing"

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
