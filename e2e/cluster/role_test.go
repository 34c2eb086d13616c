//go:build linux

package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"orch/internal/launch"
	"orch/internal/launch/kube"
)

// Every other test shows that the role is enough.
func TestRoleHasNoVerbToSpare(t *testing.T) {
	var role struct {
		Rules []struct{ Resources, Verbs []string }
	}
	if err := yaml.Unmarshal([]byte(read("../../deploy/role.yaml")), &role); err != nil || len(role.Rules) == 0 {
		t.Fatalf("the role has no rules: %v", err)
	}
	for r, rule := range role.Rules {
		for v, verb := range rule.Verbs {
			t.Run(verb+" "+rule.Resources[0], func(t *testing.T) {
				u := newParallelUser(t)
				removed := fmt.Sprintf("/rules/%d", r)
				if len(rule.Verbs) > 1 {
					removed += fmt.Sprintf("/verbs/%d", v)
				}
				u.admin("patch", "role", "orch", "--type=json", `--patch=[{"op": "remove", "path": "`+removed+`"}]`)
				u.awaitText("you may not "+verb+" "+rule.Resources[0]+`\b`, "doctor")
				err := lifeOfAPlace(t.Context(), u.transport())
				u.wantText(fmt.Sprint(err), fmt.Sprintf(`cannot %s resource "%s"`, verb, rule.Resources[0]))
			})
		}
	}
}

func TestClaimAndRemoveCanBeRepeated(t *testing.T) {
	u := newParallelUser(t)
	u.write(".kube/kuberc", "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\ndefaults: [{command: delete, options: [{name: interactive, default: 'true'}]}]\n")
	u.must(lifeOfAPlace(t.Context(), u.transport()))
	if left := u.admin("get", "pods", "--no-headers"); left != "" {
		t.Errorf("Remove has left %s", left)
	}
}

// A proxy that has lost its cluster answers 404, while kubectl still has the cluster's kinds in its cache.
func TestProxyNotFoundProvesNothing(t *testing.T) {
	u := newParallelUser(t)
	kinds := map[string]string{
		"/api":    `{"kind": "APIVersions", "versions": ["v1"]}`,
		"/apis":   `{"kind": "APIGroupList"}`,
		"/api/v1": `{"kind": "APIResourceList", "groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod", "namespaced": true}]}`,
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := kinds[r.URL.Path]; ok {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, answer)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer proxy.Close()
	u.write(".kube/config", fmt.Sprintf("clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: test, context: {cluster: c}}]\n", proxy.URL))
	place := launch.Place{Project: "p", Name: "w1"}
	if s := u.transport().State(t.Context(), place); s.Phase != launch.Unreachable || !strings.Contains(s.Cause, "NotFound") {
		t.Errorf("its state is %+v", s)
	}
	if u.transport().Remove(t.Context(), place) == nil {
		t.Error("it was removed")
	}
}

func (u *user) transport() kube.Namespace {
	return kube.Namespace{Context: "test", Name: u.namespace, Image: workerImage, Template: u.home + "/pod.yaml", Env: u.env}
}

// lifeOfAPlace makes each call that a hub makes of a transport, and returns the first failure.
func lifeOfAPlace(ctx context.Context, site launch.Transport) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	claim := launch.Claim{Place: launch.Place{Project: "p", Name: "w1"}, Within: time.Hour}
	if err := errors.Join(site.Claim(ctx, claim), site.Claim(ctx, claim)); err != nil {
		if s := site.State(ctx, claim.Place); s.Phase == launch.Unreachable {
			return errors.New(s.Cause)
		}
		return err
	}
	if places, err := site.List(ctx, "p"); err != nil || len(places) != 1 || places[0] != claim.Place {
		return fmt.Errorf("listed %v: %w", places, err)
	}
	var refusal error
	err := await(func() error { // until the keeper listens
		stream, err := site.Open(ctx, claim.Place)
		if err != nil {
			return err
		}
		defer stream.Close()
		if _, err = bufio.NewReader(stream).ReadString(' '); strings.Contains(fmt.Sprint(err), "forbidden") {
			refusal, err = err, nil
		}
		return err
	})
	if err := errors.Join(err, refusal); err != nil {
		return err
	}
	return errors.Join(site.Remove(ctx, claim.Place), site.Remove(ctx, claim.Place))
}
