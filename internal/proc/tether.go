package proc

import (
	"os"
	"slices"
)

// tether becomes its arguments, and ends their process group once descriptor 3 closes.
// Its watcher outlasts a SIGTERM to the group, in case this process dies before the SIGKILL.
const tether = `(trap '' TERM; read -r _ <&3; kill -INT 0; sleep 3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`

// StartTethered starts a process whose group ends when this process does, however that happens,
// or when cut is called: SIGINT, then SIGKILL after Grace. The spec may have no Files.
func StartTethered(spec Spec) (p *Process, cut func(), err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	spec.Argv, spec.Files = slices.Concat(Shell(tether), []string{"sh"}, spec.Argv), []*os.File{theirs}
	if p, err = Start(spec); err != nil {
		ours.Close()
		return nil, nil, err
	}
	return p, func() { ours.Close() }, nil
}
