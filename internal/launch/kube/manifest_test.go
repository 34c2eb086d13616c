package kube

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"orch/internal/fault"
	"orch/internal/launch"
	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func build(t *testing.T, image, template string) ([]byte, error) {
	n := Namespace{Image: image}
	if template != "" {
		n.Template = filepath.Join(t.TempDir(), "pod.yaml")
		if err := os.WriteFile(n.Template, []byte(template), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return n.manifest(launch.Claim{Place: launch.Place{Project: "abc", Name: "w7"}, Task: "api/é", Attempt: 2, Within: time.Hour})
}

func TestManifest(t *testing.T) {
	for name, c := range map[string]struct{ image, template, want string }{
		"no template": {"worker:1", "", `
apiVersion: v1
kind: Pod
metadata:
  name: orch-abc-w7
  labels: {app.kubernetes.io/managed-by: orch, orch/project: abc, orch/task: api, orch/attempt: "2"}
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 3600
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: worker
      image: worker:1
      command: [orch, place, keep, abc-w7]
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`},
		"the user's fields stay": {"", `
metadata: {name: mine, labels: {team: 7, orch/project: other}}
spec:
  activeDeadlineSeconds: 60
  nodeSelector: {pool: agents}
  securityContext: {runAsUser: 5, seccompProfile: {type: Unconfined}}
  containers:
    - name: mine
      image: mine:2
      env: [{name: A, value: "no"}, {name: B, value: 2023-06-01}]
      envFrom: [{secretRef: {name: keys}}]
      resources: {limits: {cpu: 0.5, memory: 4Gi}}
---
`, `
apiVersion: v1
kind: Pod
metadata:
  name: orch-abc-w7
  labels: {team: "7", app.kubernetes.io/managed-by: orch, orch/project: abc, orch/task: api, orch/attempt: "2"}
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 60
  automountServiceAccountToken: false
  enableServiceLinks: false
  nodeSelector: {pool: agents}
  securityContext: {runAsNonRoot: true, runAsUser: 5, seccompProfile: {type: Unconfined}}
  containers:
    - name: worker
      image: mine:2
      command: [orch, place, keep, abc-w7]
      env: [{name: A, value: "no"}, {name: B, value: "2023-06-01"}]
      envFrom: [{secretRef: {name: keys}}]
      resources: {limits: {cpu: 0.5, memory: 4Gi}}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := build(t, c.image, c.template)
			var got, want any
			if err != nil || yaml.Unmarshal(text, &got) != nil || yaml.Unmarshal([]byte(c.want), &want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v and:\n%s\nwant:%s", err, text, c.want)
			}
		})
	}
}

func TestTemplateRefused(t *testing.T) {
	for template, want := range map[string]string{
		"kind: Deployment":                                               `its kind is "Deployment"`,
		"spec: [":                                                        "no pod's manifest",
		"spec: {containers: {image: a}}":                                 "no pod's manifest",
		"kind: Pod\n---\nkind: Secret":                                   "more than one document",
		"spec: {containers: [{}, {}]}":                                   "a second container",
		"spec: {containers: [{args: [sleep]}]}":                          "command is orch's own",
		"spec: {restartPolicy: OnFailure}":                               "only orch may restart",
		"spec: {containers: [{restartPolicy: Always}]}":                  "only orch may restart",
		"spec: {automountServiceAccountToken: true}":                     "no service-account token",
		"spec: {securityContext: {runAsUser: 0}}":                        "not run as root",
		"spec: {containers: [{securityContext: {runAsNonRoot: false}}]}": "not run as root",
	} {
		if _, err := build(t, "worker:1", template); !fault.Is(err, fault.InvalidConfig) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "pod.yaml") {
			t.Errorf("%s: got %v, want %q", template, err, want)
		}
	}
	if _, err := build(t, "", "kind: Pod"); err == nil || !strings.Contains(err.Error(), "no image") {
		t.Errorf("with no image, got %v", err)
	}
}

func TestAnyKeyMakesALabel(t *testing.T) {
	valid := regexp.MustCompile(`^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$`)
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z./_-]{55,70}`)).Draw(t, "key")
		if got := labelValue(key); !valid.MatchString(got) || valid.MatchString(key) && got != key {
			t.Fatalf("got %q", got)
		}
	})
}
