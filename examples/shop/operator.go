package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/proc"
	"orch/taskcontrol"
)

const configuration = `tools:
  shop: {command: %[1]q, args: [-serve, shop], approve: [set_price]}
  inventory: {command: %[1]q, args: [-serve, inventory], reads: [count]}
`

// operator plays the person at the terminal. A host can do none of this.
type operator struct {
	orch, dir string
	env       proc.Env
	server    *proc.Process

	// All that the host is given.
	credentials taskcontrol.FileStore
	mandate     string
}

func (o *operator) setUp(ctx context.Context) (err error) {
	if o.dir, err = os.MkdirTemp("/tmp", "shop-"); err != nil { // sockets need a short path
		return err
	}
	self, err := os.Executable()
	config := filepath.Join(o.dir, ".config", "orch")
	if err := errors.Join(err, os.MkdirAll(config, 0o700), os.WriteFile(filepath.Join(config, "config.yaml"), fmt.Appendf(nil, configuration, self), 0o600)); err != nil {
		return err
	}
	if o.orch == "" {
		o.orch = filepath.Join(o.dir, "orch")
		if _, err := output(ctx, proc.Spec{Argv: []string{"go", "build", "-o", o.orch, "orch/cmd/orch"}, Env: os.Environ()}); err != nil {
			return err
		}
	}
	o.env = proc.Env{"HOME=" + o.dir, "ORCH_RUNTIME_DIR=" + filepath.Join(o.dir, "run"), "PATH=" + os.Getenv("PATH")}
	const repository = `git init -q repo && git -C repo -c user.name=Shop -c user.email=shop@example.com commit -q --allow-empty -m Begin`
	if _, err := output(ctx, proc.Spec{Argv: proc.Shell(repository), Dir: o.dir, Env: o.env}); err != nil {
		return err
	}
	url, err := o.serve()
	if err != nil {
		return err
	}

	o.credentials.Dir = config
	grant := []string{"mandate", "create", "--max-write-calls", "2"}
	for _, system := range []string{"shop", "inventory"} {
		var c taskcontrol.Credentials
		if err := o.run(ctx, &c, "host", "add", "--app", "shop-assistant", "--workspace", system, "--url", url); err != nil {
			return err
		}
		if err := o.credentials.Save(ctx, system, c); err != nil {
			return err
		}
		grant = append(grant, "--member", c.SessionID[:8]+"/"+system+"/"+conversation)
	}
	var mandate struct{ ID string }
	err = o.run(ctx, &mandate, grant...)
	o.mandate = mandate.ID
	return err
}

func (o *operator) command(args ...string) proc.Spec {
	return proc.Spec{Argv: append([]string{o.orch, "-C", filepath.Join(o.dir, "repo"), "--json"}, args...), Env: o.env}
}

func (o *operator) serve() (url string, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer r.Close()
	fmt.Println("$ orch host serve --listen 127.0.0.1:0 &")
	spec := o.command("host", "serve", "--listen", "127.0.0.1:0")
	spec.Stdout = w
	o.server, err = proc.Start(spec)
	if w.Close(); err != nil {
		return "", err
	}
	var line struct {
		URL   string
		Error struct{ Message string }
	}
	if err := json.NewDecoder(r).Decode(&line); err != nil || line.URL == "" {
		return "", errors.Join(fmt.Errorf("orch does not serve: %s", line.Error.Message), err)
	}
	return line.URL, nil
}

// run types a command, and reads its JSON into result, unless that is nil.
func (o *operator) run(ctx context.Context, result any, args ...string) error {
	fmt.Println("$ orch", strings.Join(args, " "))
	out, err := output(ctx, o.command(args...))
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(out, result)
}

func output(ctx context.Context, spec proc.Spec) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	spec.Stdout, spec.Stderr = &stdout, &stderr
	exit, err := proc.Run(ctx, spec)
	if err == nil && !exit.OK() {
		err = fmt.Errorf("%s failed: %s%s", spec.Argv[0], &stdout, &stderr)
	}
	return stdout.Bytes(), err
}

func (o *operator) cleanUp() (err error) {
	if o.server != nil {
		o.server.Stop()
		_, err = output(context.Background(), o.command("hub", "stop"))
	}
	return errors.Join(err, os.RemoveAll(o.dir))
}
