package sshd

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const noPlaceLeft = `test -z "$(find $WORK/far/.local/state/orch -maxdepth 1 -name 'far-*-*')"`

func TestPlanOutlivesCutsAndItsHub(t *testing.T) {
	r := newRig(t)
	const tasks = 20
	plan := fmt.Sprintf("jobs: %d\non: farm\nchecks: [test -s README.md]\ntasks:\n", tasks)
	for i := range tasks {
		plan += fmt.Sprintf("  - {key: t%d, command: 'echo $ORCH_TASK >> $SIGNALS/starts; until test -e $SIGNALS/go; do sleep 1; done; echo $HOME >> $ORCH_TASK'}\n", i)
	}
	if err := os.WriteFile(r.dir+"/plan.yaml", []byte(plan), 0o600); err != nil {
		t.Fatal(err)
	}
	const killHub = `kill -9 $(orch hub status --json | sed 's/.*"pid":\([0-9]*\).*/\1/')`

	r.must("orch run --detach $WORK/plan.yaml")
	r.until(fmt.Sprintf("test $(wc -l < $SIGNALS/starts) = %d", tasks))
	r.net.cut()
	r.must(killHub + "; touch $SIGNALS/go")
	r.until("orch events | grep accepted")
	r.net.cut()
	r.until("orch events | grep promoted")
	r.must(killHub)
	r.until(fmt.Sprintf("test $(ls t* | wc -l) = %d", tasks))

	if got, want := r.must("cat t*"), strings.Repeat(r.dir+"/far\n", tasks); got != want {
		t.Errorf("the tasks wrote\n%s", got)
	}
	if twice := r.must("sort $SIGNALS/starts | uniq -d; git log --merges --format=%s | sort | uniq -d"); twice != "" {
		t.Errorf("these ran or landed twice:\n%s", twice)
	}
	r.until(noPlaceLeft)
	if sockets := r.must("sort -u $WORK/forwarded"); sockets != "\n" {
		t.Errorf("the user's keys were forwarded:\n%s", sockets)
	}
	r.must("test ! -e $WORK/local-command")
	if r.must("ssh -F $WORK/ssh_config build 'echo $SSH_AUTH_SOCK'; test -e $WORK/local-command") == "\n" {
		t.Error("this test cannot see forwarded keys")
	}
}

func TestSilentNetworkIsNoDeath(t *testing.T) {
	r := newRig(t)
	r.must(`orch dispatch --name w --on farm --command 'echo once >> file; touch $SIGNALS/started; until test -e $SIGNALS/go; do sleep 0.2; done; orch msg "still here"'`)
	r.until("test -e $SIGNALS/started")
	mend := r.net.fail()
	r.must("touch $SIGNALS/go")
	r.until("orch events | grep 'unreachable: ssh build'")
	mend()
	r.until("orch task show w --json | grep '\"state\":\"accepted\"'")
	if got := r.must("git show orch/w:file; orch inbox --peek | grep -c 'still here'"); got != "once\n1\n" {
		t.Errorf("want one start and one message, and got\n%s", got)
	}
	r.until(noPlaceLeft)
}

func TestHostKeysAreChecked(t *testing.T) {
	for name, known := range map[string]string{"unknown": "", "changed": "[127.0.0.1]:$PORT $(cat $WORK/user_key.pub)"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			before := r.must(`echo "` + known + `" | tee $WORK/known_hosts`)
			if out, exit := r.run("orch dispatch --on farm --command 'touch file' --wait"); exit != 4 || !strings.Contains(out, "Host key verification failed") {
				t.Errorf("exit %d:\n%s", exit, out)
			}
			if after := r.must("cat $WORK/known_hosts; test ! -e $WORK/forwarded"); after != before {
				t.Errorf("the known hosts are now\n%s", after)
			}
		})
	}
}
