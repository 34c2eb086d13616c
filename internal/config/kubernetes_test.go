package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"orch/internal/launch"
	"orch/internal/launch/kube"
	"orch/internal/proc"
)

func TestKubernetesLauncher(t *testing.T) {
	home := t.TempDir()
	read := func(entry string) (User, error) {
		if err := os.WriteFile(filepath.Join(home, "orch/config.yaml"), []byte("launchers:\n  k8s: "+entry), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadUser(proc.Env{"HOME=" + home, "XDG_CONFIG_HOME=" + home})
	}
	if err := os.Mkdir(filepath.Join(home, "orch"), 0o700); err != nil {
		t.Fatal(err)
	}
	user, err := read("{kubernetes: {context: prod, template: ~/pod.yaml}}")
	if err != nil {
		t.Fatal(err)
	}
	want := []launch.Site{{Transport: kube.Namespace{Context: "prod", Name: "orch", Template: home + "/pod.yaml"}, Name: "prod/orch", Slots: 20}}
	if got := user.Launchers["k8s"].Sites("", nil); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for entry, want := range map[string]string{
		"{kubernetes: {image: a}}":                                   "no context",
		"{kubernetes: {context: a}}":                                 "no image",
		"{kubernetes: {context: a, image: a, namespace: A_b}}":       "cannot name a namespace",
		"{kubernetes: {context: a, image: a, pods: 0}}":              "pods",
		"{kubernetes: {context: a, template: pod.yaml}}":             "not an absolute path",
		"{kubernetes: {context: a, image: a}, ssh: {hosts: {a: 1}}}": "does not say where",
	} {
		if _, err := read(entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
