package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/upstream"
)

func TestTools(t *testing.T) {
	home := folder(t, userFile, `
sandbox: {hide: /private}
tools:
  Shop:
    command: ~/bin/shop
    args: ['--key=${KEY}', $HOME]
    env: {SHOP_KEY: '${KEY}'}
    secrets: {KEY: ~/keys/shop}
    reads: list
    approve: [refund]
  stock:
    url: http://[::1]:8080/mcp
    headers: {Authorization: 'Bearer ${T}'}
    secrets: {T: /keys/stock}
    timeout: 10s
`)
	got, err := ReadUser(proc.Env{"HOME=" + home})
	want := map[string]upstream.Server{
		"shop": {
			Name: "shop", Timeout: 2 * time.Minute, Command: home + "/bin/shop", Args: []string{"--key=${KEY}", "$HOME"}, Dir: home,
			Env: map[string]string{"SHOP_KEY": "${KEY}"}, Secrets: map[string]string{"KEY": home + "/keys/shop"}, Reads: []string{"list"}, Approve: []string{"refund"},
		},
		"stock": {
			Name: "stock", Timeout: 10 * time.Second, URL: "http://[::1]:8080/mcp",
			Headers: map[string]string{"Authorization": "Bearer ${T}"}, Secrets: map[string]string{"T": "/keys/stock"},
		},
	}
	if err != nil || !reflect.DeepEqual(got.Tools, want) || !slices.Equal(got.Sandbox.Hide, []string{"/private", home + "/keys/shop", "/keys/stock"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestToolErrors(t *testing.T) {
	for text, want := range map[string]string{
		"Auto: {command: x}":                                     "cannot name a server",
		"a: {command: x}":                                        "cannot name a server",
		"{ab: {command: x}, AB: {command: x}}":                   "letter case",
		"ab: {}":                                                 "either a `command` or a `url`",
		"ab: {command: x, url: 'https://h'}":                     "either a `command` or a `url`",
		"ab: {command: bin/x}":                                   "relative path",
		"ab: {command: '${X}'}":                                  "takes no ${NAME}",
		"ab: {command: x, dir: .}":                               "full path",
		"ab: {command: x, timeout: 5}":                           "timeout",
		"ab: {command: x, headers: {A: b}}":                      "takes no `headers`",
		"ab: {command: x, env: {ORCH_X: b}}":                     "orch's own",
		"ab: {command: x, env: {A: 'hunter2${HOME}'}}":           "workers get the caller's environment",
		"ab: {command: x, args: ['${X}']}":                       "workers get the caller's environment",
		"ab: {url: 'https://h/${X}'}":                            "workers get the caller's environment",
		"ab: {url: 'https://h', headers: {A: '${X}'}}":           "workers get the caller's environment",
		"ab: {command: x, secrets: {A: hunter2}}":                "full path",
		"ab: {command: x, secrets: {a-b: /k}}":                   "cannot name a secret",
		"ab: {url: 'https://h', dir: /}":                         "takes no `args`",
		"ab: {url: 'https://h', headers: {'Bearer hunter2': x}}": "name of a header",
		"ab: {url: 'http://shop.invalid/hunter2'}":               "plain http",
		"ab: {url: 'https://me:hunter2@h'}":                      "password",
		"ab: {url: hunter2}":                                     "not an HTTP address",
	} {
		_, err := ReadUser(proc.Env{"HOME=" + folder(t, userFile, "tools:\n  "+text)})
		if !fault.Is(err, fault.InvalidConfig) {
			t.Errorf("%s: got %v", text, err)
		} else if e := fault.From(err); !strings.Contains(e.Message, "line 2: ") || !strings.Contains(e.Message, want) || e.Next == "" || strings.Contains(e.Message, "hunter2") {
			t.Errorf("%s: got %q, %q; want %q", text, e.Message, e.Next, want)
		}
	}
}
