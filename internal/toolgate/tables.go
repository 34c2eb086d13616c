package toolgate

// The tables hold only constants, so the linker lays them out and nothing runs at start-up.

type kind int

const (
	pushes kind = iota
	installs
	elevates
	launches
)

// A rule refuses some uses of some programs.
type rule struct {
	kind      kind
	programs  string
	verbs     string // subcommands in order, each with its alternatives; none means any use
	flags     string // if set, one of these must be given too
	unless    string // words that make the use harmless
	versioned bool   // only with an argument such as pkg@version
}

const (
	elevators    = "sudo sudoedit su doas pkexec run0"
	nodeInstalls = "install|i|in|ins|inst|isntall|add|a|update|up|upgrade|uninstall|remove|rm|un|link|ln"
)

var rules = [...]rule{
	{kind: pushes, programs: "git", verbs: "push|send-pack|http-push|send-email"},
	{kind: pushes, programs: "git", verbs: "lfs|subtree|svn|p4 push|dcommit|submit"},
	{kind: pushes, programs: "git-push git-send-pack git-http-push"},
	{kind: pushes, programs: "git-lfs git-subtree hub hg sl", verbs: "push"},
	{kind: pushes, programs: "jj", verbs: "git push"},
	{kind: pushes, programs: "gh glab", verbs: "pr|mr create|new|merge"},
	{kind: pushes, programs: "gh glab", verbs: "release|repo|gist create|new|upload|delete|sync"},
	{kind: pushes, programs: "npm pnpm yarn bun deno jsr lerna cargo uv poetry pdm hatch flit vsce", verbs: "publish|unpublish|yank", unless: "--dry-run"},
	{kind: pushes, programs: "yarn", verbs: "npm publish"},
	{kind: pushes, programs: "docker podman buildah nerdctl docker-compose helm gem nuget", verbs: "push"},
	{kind: pushes, programs: "docker podman dotnet", verbs: "image|manifest|compose|nuget push"},
	{kind: pushes, programs: "docker", verbs: "build|buildx", flags: "--push"},
	{kind: pushes, programs: "twine", verbs: "upload"},
	{kind: pushes, programs: "mvn mvnw", verbs: "deploy"},
	{kind: pushes, programs: "gradle gradlew sbt", verbs: "publish"},

	{kind: elevates, programs: elevators},
	{kind: installs, programs: "apt apt-get aptitude dnf microdnf yum zypper apk brew port snap flatpak",
		verbs: "install|reinstall|in|add|upgrade|dist-upgrade|full-upgrade|build-dep|remove|uninstall|purge|del|tap|bundle"},
	{kind: installs, programs: "pacman yay paru", flags: "-S -U -R --sync --upgrade --remove", unless: "-Ss -Si -Sl"},
	{kind: installs, programs: "dpkg nix-env", flags: "-i --install"},
	{kind: installs, programs: "rpm", flags: "-i -U --install --upgrade", unless: "-q -qi -qpi -qip"},
	{kind: installs, programs: "nix", verbs: "profile install|add"},
	{kind: installs, programs: "npm pnpm yarn bun deno", verbs: nodeInstalls, flags: "-g --global"},
	{kind: installs, programs: "npm", verbs: "link|ln"},
	{kind: installs, programs: "yarn composer", verbs: "global add|upgrade|remove|require|update"},
	{kind: installs, programs: "go", verbs: "install", versioned: true},
	{kind: installs, programs: "cargo gem", verbs: "install|binstall|uninstall"},
	{kind: installs, programs: "gem", verbs: "i|update"},
	{kind: installs, programs: "pipx", verbs: "install|install-all|inject|upgrade|upgrade-all|reinstall|uninstall"},
	{kind: installs, programs: "uv", verbs: "tool|python install|upgrade|uninstall"},
	{kind: installs, programs: "uv", verbs: "pip install|sync|uninstall", flags: "--system --break-system-packages"},
	{kind: installs, programs: "pip", verbs: "install|uninstall", flags: "--user --break-system-packages"},
	{kind: installs, programs: "conda mamba micromamba", verbs: "install|update|remove", unless: "-p --prefix"},
	{kind: installs, programs: "rustup", verbs: "install|update"},
	{kind: installs, programs: "rustup", verbs: "toolchain|component|target install|add"},
	{kind: installs, programs: "nvm fnm volta pyenv rbenv asdf sdk", verbs: "install"},
	{kind: installs, programs: "dotnet", verbs: "tool install|update", flags: "-g --global"},

	{kind: launches, programs: "claude codex gemini qwen opencode aider cursor-agent copilot codebuddy qodercli amp crush droid kimi " +
		"qoder cbc codebuddy-acp-server codebuddy-lowmem claude-code gemini-cli qwen-code opencode-ai aider-chat codebuddy-code"}, // and their packages, without the scope
	// A tool for database migrations has the same name.
	{kind: launches, programs: "goose", unless: "up up-by-one up-to down down-to redo reset status create fix validate"},
}

// A wrapper runs the command that follows its own arguments.
type wrapper struct {
	programs, verbs string
	valued          string // flags that take a word
	script          string // flags whose word is a line of shell
	operands        int    // words between the flags and the command
	packages        bool   // the command is a package, perhaps with a version
}

const uvValued = "--from --with --with-requirements --python -p --project --directory --package --extra --group --env-file --index --spec"

var wrappers = [...]wrapper{
	{programs: "command builtin nohup setsid busybox unbuffer chronic cross-env caffeinate"},
	{programs: "corepack", packages: true},
	{programs: "env", valued: "-u --unset -C --chdir -a --argv0", script: "-S --split-string"},
	{programs: "exec", valued: "-a"},
	{programs: "time", valued: "-f --format -o --output"},
	{programs: "timeout gtimeout", valued: "-s --signal -k --kill-after", operands: 1},
	{programs: "nice ionice", valued: "-n --adjustment -c --class"},
	{programs: "taskset chrt", operands: 1},
	{programs: "stdbuf", valued: "-i -o -e --input --output --error"},
	{programs: "flock", valued: "-w --timeout -E", script: "-c --command", operands: 1},
	{programs: "script su", script: "-c --command", operands: 1},
	{programs: "strace ltrace", valued: "-e -o -p -s"},
	{programs: "watch", valued: "-n --interval"},
	{programs: "xargs", valued: "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"},
	{programs: "sudo doas", valued: "-u --user -g --group -C -D -p"},
	{programs: "python pypy"},
	{programs: "npx pnpx bunx", valued: "-p --package -w --workspace --prefix --registry --cache", script: "-c --call", packages: true},
	{programs: "npm pnpm yarn bun", verbs: "exec|x|dlx", valued: "-p --package -w --workspace --prefix", script: "-c --call", packages: true},
	{programs: "uvx", valued: uvValued, packages: true},
	{programs: "uv", verbs: "tool run", valued: uvValued, packages: true},
	{programs: "uv pipx poetry pdm pipenv hatch", verbs: "run", valued: uvValued, packages: true},
	{programs: "conda mamba micromamba", verbs: "run", valued: "-n --name -p --prefix"},
	{programs: "rustup", verbs: "run", operands: 1},
	{programs: "bundle", verbs: "exec"},
}

const (
	gitValued = "-C -c --git-dir --work-tree --namespace --config-env --attr-source"

	// After any other flag, a word may be its value or the subcommand. These lists settle the everyday cases.
	commonValued = "-C -R -H --prefix --cwd --dir --filter --workspace --repo --context --host --config --manifest-path " +
		"--project --directory --python --registry --cache --file"
	commonVerbs = "run run-script test exec build list ls show view info search help install add"

	installVerbs   = "install reinstall i add global tool upgrade update"
	globalSwitches = "NPM_CONFIG_GLOBAL NPM_CONFIG_LOCATION PIP_USER PIP_BREAK_SYSTEM_PACKAGES UV_SYSTEM_PYTHON"

	// These pass an allowlist. What the wrappers among them run is held to it in turn.
	harmless = "orch cd pushd popd pwd echo printf test [ true false : exit return break continue set unset shift read wait sleep type " +
		"command env time timeout"

	readers = "orch cat head tail less more grep egrep fgrep rg jq ls stat file wc diff cmp du nl cut od hexdump strings " +
		"readlink realpath basename dirname md5sum shasum sha1sum sha256sum echo test [ which"
)
