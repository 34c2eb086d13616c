package sandbox

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"orch/internal/proc"
)

// Secrets lists where credentials are usually kept.
func Secrets(env proc.Env) (paths []string) {
	home := env.Get("HOME")
	if !filepath.IsAbs(home) {
		return nil
	}
	config := cmp.Or(env.Get("XDG_CONFIG_HOME"), home+"/.config")
	for dir, names := range map[string]string{
		home: ".ssh .gnupg .aws .azure .kube .oci .docker/config.json .netrc .git-credentials .pypirc .pgpass .my.cnf .vault-token " +
			".gem/credentials .terraform.d/credentials.tfrc.json .password-store .local/share/keyrings .mozilla .bash_history .zsh_history " +
			".local/share/CodeBuddyExtension/Data/Public/auth Library/Cookies Library/Containers/com.apple.Safari snap/firefox snap/chromium " +
			".var/app/org.mozilla.firefox .var/app/org.chromium.Chromium .var/app/com.google.Chrome .var/app/com.brave.Browser",
		config:                                "gcloud gh hub glab-cli git/credentials op doctl rclone sops google-chrome chromium BraveSoftware microsoft-edge vivaldi mozilla",
		home + "/Library/Application Support": "Google/Chrome Chromium BraveSoftware Firefox",
		cmp.Or(env.Get("CARGO_HOME"), home+"/.cargo"):         "credentials credentials.toml",
		cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), home+"/.claude"): ".credentials.json",
		cmp.Or(env.Get("CODEX_HOME"), home+"/.codex"):         "auth.json",
		// Settings are listed where an agent's own set-up saves a key in them.
		cmp.Or(env.Get("GEMINI_CLI_HOME"), home) + "/.gemini":                "oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json .env",
		cmp.Or(env.Get("QWEN_HOME"), home+"/.qwen"):                          "oauth_creds.json mcp-oauth-tokens.json settings.json .env",
		cmp.Or(env.Get("QODER_CONFIG_DIR"), home+"/.qoder"):                  ".auth",
		cmp.Or(env.Get("CODEBUDDY_CONFIG_DIR"), home+"/.codebuddy"):          "models.json",
		home + "/Library/Application Support/CodeBuddyExtension/Data/Public": "auth",
		cmp.Or(env.Get("XDG_DATA_HOME"), home+"/.local/share") + "/opencode": "auth.json mcp-auth.json opencode.db opencode.db-wal",
	} {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	// This one also names the registry, so it is hidden only if it must be.
	if npmrc, _ := os.ReadFile(home + "/.npmrc"); bytes.Contains(npmrc, []byte("_auth")) || bytes.Contains(npmrc, []byte("_password")) {
		paths = append(paths, home+"/.npmrc")
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// Caches lists where build tools keep what they can fetch or make again. Folders that hold
// programs which the user runs, such as ~/go/bin, are not among them. A rule can name only what
// exists, so the caches of the tools that the checkout uses are made: a name that ends in a slash is a folder.
func Caches(env proc.Env, checkout string) (paths []string) {
	home := env.Get("HOME")
	if !filepath.IsAbs(home) {
		return nil
	}
	at := func(variable, fallback string) string { return cmp.Or(env.Get(variable), home+"/"+fallback) + "/" }
	under := func(dir, names string) (paths []string) {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, dir+name)
		}
		return paths
	}
	names := sync.OnceValue(func() map[string]bool { return namesNear(checkout) })
	gopath, _, _ := strings.Cut(at("GOPATH", "go"), ":")
	for _, c := range []struct {
		signs string // files near the root of a project that uses the tool
		paths []string
	}{
		{"", []string{at("XDG_CACHE_HOME", ".cache")}},
		{"/", []string{home + "/Library/Caches/"}}, // macOS has it
		{"go.mod", []string{filepath.Join(gopath, "pkg") + "/", env.Get("GOMODCACHE") + "/", env.Get("GOCACHE") + "/"}},
		{"package.json", []string{at("npm_config_cache", ".npm")}},
		{"pnpm-lock.yaml pnpm-workspace.yaml", []string{at("XDG_STATE_HOME", ".local/state") + "pnpm/"}},
		{"yarn.lock", []string{home + "/.yarn/berry/"}},
		{"bun.lock bun.lockb", []string{at("BUN_INSTALL", ".bun") + "install/cache/"}},
		{"Cargo.toml", under(at("CARGO_HOME", ".cargo"), "registry/ git/ .package-cache .package-cache-mutate")},
		{"build.gradle build.gradle.kts", under(at("GRADLE_USER_HOME", ".gradle"), "caches/ wrapper/ daemon/ native/ workers/ notifications/ .tmp/")},
		{"pom.xml", []string{home + "/.m2/repository/"}},
		{"NuGet.config global.json", []string{home + "/.nuget/packages/"}},
	} {
		used := func() bool {
			return c.signs == "" || slices.ContainsFunc(strings.Fields(c.signs), func(name string) bool { return names()[name] })
		}
		for _, path := range c.paths {
			if !filepath.IsAbs(path) || path == "/" {
				continue
			}
			if _, err := os.Stat(path); err == nil || used() && create(path) == nil {
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	return paths
}

// namesNear collects the names in a folder, and in the first of its subfolders.
func namesNear(dir string) map[string]bool {
	const most = 30
	names := map[string]bool{}
	for queue, read := []string{dir}, 0; len(queue) > 0 && read < most; queue, read = queue[1:], read+1 {
		entries, _ := os.ReadDir(queue[0])
		for _, entry := range entries {
			if names[entry.Name()] = true; read == 0 && entry.IsDir() && entry.Name()[0] != '.' && entry.Name() != "node_modules" {
				queue = append(queue, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return names
}

func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || strings.HasSuffix(path, "/") {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// sockets are the variables that lead to the user's keys and sessions. On most kernels nothing else keeps a process from those.
var sockets = []string{"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "TMUX", "DBUS_SESSION_BUS_ADDRESS"}

// Steer returns env with the variables that lead programs to where they may write, and without those that lead
// to the user's keys and sessions. One that names a path which the user has opened is left as it is.
func Steer(env proc.Env, temp string, opened []string) proc.Env {
	isOpen := func(name string) bool { return slices.Contains(opened, env.Get(name)) }
	env = env.With("TMPDIR="+temp, "TMP="+temp, "TEMP="+temp, "TMPPREFIX="+temp+"/zsh")
	// Even a headless Chromium must write beside its profile, and pnpm 12 takes its locks in the runtime folder or else in /tmp.
	for _, name := range []string{"CHROME_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		if !isOpen(name) {
			env = env.With(name + "=" + temp)
		}
	}
	// pnpm's home holds the user's global programs. If it cannot write there, it puts its store in the tree, to be committed.
	if home := env.Get("HOME"); filepath.IsAbs(home) && !isOpen("PNPM_HOME") {
		env = env.With("PNPM_HOME=" + cmp.Or(env.Get("XDG_CACHE_HOME"), home+"/.cache") + "/orch-pnpm")
	}
	return env.Without(func(name string) bool { return slices.Contains(sockets, name) && !isOpen(name) })
}

// resolve follows a path's symlinks, as far as it exists.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// A resolver resolves many paths, and looks at each folder that they share once.
type resolver map[string]string

func (r resolver) one(path string) string {
	if path != "/" && r[path] == "" {
		if r[path] = filepath.Join(r.one(filepath.Dir(path)), filepath.Base(path)); isLink(r[path]) {
			r[path] = resolve(r[path])
		}
	}
	return cmp.Or(r[path], path)
}

// all leaves out the paths that are not absolute.
func (r resolver) all(paths []string) (resolved []string) {
	for _, path := range paths {
		if filepath.IsAbs(path) {
			resolved = append(resolved, r.one(filepath.Clean(path)))
		}
	}
	return resolved
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
