package toolgate

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// The lines in this file are parsed and never run, so the folders need not exist.
func sample() Gate {
	return Gate{Tree: "/project/tree", Temp: "/project/temp", Home: "/users/ann",
		Settings: []string{"/users/ann/.claude/settings.json", "/users/ann/.codex", "/project/tree/.claude/settings.json"}}
}

// lines splits a table at newlines and " ¦ ". A ⏎ is a newline within an entry.
func lines(table string) []string {
	entries := strings.Split(strings.ReplaceAll(strings.TrimSpace(table), " ¦ ", "\n"), "\n")
	for i, e := range entries {
		entries[i] = strings.ReplaceAll(e, "⏎", "\n")
	}
	return entries
}

const everyday = `
echo "git push" ¦ git commit -m "npm i -g x" ¦ grep -r claude . ¦ git stash push ¦ git --no-pager stash push -m x
cat <<EOF⏎git push⏎EOF ¦ cat > x.sh <<'EOF'⏎$(git push)⏎EOF ¦ git commit -m "$(cat <<'EOF'⏎Don't git push⏎EOF⏎)"
git -C push status ¦ git -C "$dir" log --grep push ¦ git checkout -b push ¦ git lfs pull ¦ git -c alias.s=status s ¦ git add .
git rebase -x 'go test ./...' main ¦ git submodule foreach git status ¦ git bisect run go test ¦ git diff "$base" # git push
gh pr view "$n" ¦ gh pr list ¦ gh release list ¦ docker build -t x . ¦ docker compose -f a.yml up ¦ docker run --rm "$image"
npm ci ¦ npm install ¦ npm install "$pkg" ¦ npm i -D typescript ¦ npm ls -g ¦ npm --silent run publish ¦ npm test -- -g name
npm --prefix "$dir" test ¦ npm publish --dry-run ¦ pnpm install ¦ pnpm --filter "$p" build ¦ yarn add left-pad ¦ yarn "test:$kind"
go mod download ¦ go get x.test/y@v1 ¦ go install ./cmd/x ¦ go run x.test/y@v1 ¦ go test $(go list ./...) ¦ "$HOME/go/bin/lint" run
cargo fetch ¦ cargo -q test install ¦ uv sync ¦ uv pip install -e . ¦ uv run pytest -k push ¦ bundle install ¦ bundle exec rake
pip install -r requirements.txt ¦ pip install -e .[dev] ¦ .venv/bin/pip install x ¦ python3 -m venv .venv && . .venv/bin/activate
python3 -c 'print("git push")' ¦ python3 -m pytest ¦ python3 - <<EOF⏎import os⏎EOF ¦ npx tsc --noEmit ¦ npx -y prettier@3 -c .
apt list --installed ¦ brew list ¦ dpkg -l ¦ pacman -Ss x ¦ rustup show ¦ pipx list ¦ goose -dir db up ¦ orch spawn --agent claude
command -v claude ¦ which codex sudo ¦ env ¦ env A=1 go test ¦ timeout "$t" go test ¦ time go build ¦ nice -n 5 make ¦ exec 2>&1
bash build.sh ¦ bash "$script" ¦ bash < build.sh ¦ bash --version ¦ bash -euo pipefail -c 'go vet' ¦ sh <<EOF⏎ls $HOME⏎EOF
find . -name '*.go' -exec gofmt -l {} + ¦ ls | xargs -n1 wc -l ¦ ls | xargs -I{} sh -c 'wc {}' ¦ ls | xargs git add
for f in *.go; do gofmt -l "$f"; done ¦ for v in status diff; do git $v; done ¦ GO=go; $GO test ¦ c="go test"; $c ./...
while IFS= read -r l; do echo "$l"; done < f ¦ [ -f x ] && [[ -d y ]] ¦ trap 'rm -f "$t"' EXIT ¦ eval 'ls -l' ¦ export PATH="$PWD/bin:$PATH"
f() { go test "$@"; }; f ./... ¦ diff <(ls a) <(ls b) ¦ mkdir -p a/{b,c} ¦ echo $((1+2)) ${x:-y} ${x:1:2} ¦ rm -rf * "$dir" ./build/*
cat ~/.claude/settings.json ¦ jq . ~/.codex/x > out ¦ sed -n 1p ~/.codex/x ¦ ls ~/.codex 2>&1 ¦ (cd ~/.codex && ls); touch x ¦ mv a/b .
git diff .claude/settings.json ¦ timeout 5 cat ~/.codex/x ¦ find ~/.codex -type f ¦ cd ~/.codex; cat x; cd -; go test
`

const pushing = `
git push ¦ git -C x -c a=b --no-pager push -f ¦ git --git-dir=x send-pack y ¦ /usr/bin/git push ¦ \git pu"sh" ¦ g'i't $'\x70ush'
git -c alias.x=push x ¦ git -c 'alias.x=!git push' x ¦ git config alias.p push ¦ git lfs push o ¦ git subtree -P a push o m
git submodule foreach 'git push' ¦ git rebase --exec='git push' m ¦ gh pr create ¦ gh -R a/b pr merge 1 ¦ gh release create v1
mvn -q deploy ¦ ./gradlew publish ¦ npm publish ¦ npm --fetch-retries 3 publish ¦ cargo +nightly publish ¦ docker push x ¦ docker buildx build --push . ¦ python -m twine upload x
x=push; git $x ¦ c="git push"; $c ¦ for v in status push; do git $v; done ¦ x=log; while :; do git $x; x=push; done
x=push; false && x=log; git $x ¦ export x=push; git $x ¦ echo ${x:$(git push)} ¦ cat <<EOF⏎$(git push)⏎EOF ¦ x=$(git push)
env -S 'git push' ¦ flock f -c 'git push' ¦ watch -n1 git push ¦ npx -c 'git push' ¦ git pu\⏎sh ¦ ls > $(git push) ¦ coproc git push
`

const installing = `
sudo ls ¦ su -c ls ¦ doas ls ¦ apt-get -y install x ¦ apt-get -o a=b install x ¦ dnf install x ¦ apk add x ¦ pacman -Syu x ¦ brew install x
snap install x ¦ npm i -g x ¦ npm -g install x ¦ npm install x --global ¦ npm i --location=global x ¦ pnpm add -g x ¦ bun add -g x
conda install x ¦ yarn global add x ¦ go install x.test/y@latest ¦ go install "x.test/y@$v" ¦ cargo install x ¦ gem install x ¦ pipx install x
uv tool install x ¦ uv pip install --system x ¦ pip3 install --user x ¦ python3.12 -Im pip install --break-system-packages x
python -mpip install --user x ¦ rustup install nightly ¦ rustup component add x
`

const launching = `
claude -p hi ¦ codex exec hi ¦ gemini ¦ qwen ¦ opencode run ¦ aider ¦ goose run ¦ cursor-agent ¦ copilot ¦ codebuddy ¦ qodercli
~/.local/bin/claude ¦ "$bin/claude" ¦ npx -y @anthropic-ai/claude-code@latest ¦ pnpm dlx @openai/codex ¦ bunx opencode-ai
npm exec -- @google/gemini-cli ¦ uvx --from aider-chat aider ¦ python -m aider ¦ pipx run aider-chat==1
`

const touchingSettings = `
echo > ~/.claude/settings.json ¦ echo >> "$HOME/.codex/x" ¦ tee .claude/settings.json ¦ sed -i s/a/b/ ~/.codex/x ¦ rm -rf ~/.claude
cd ~/.claude && echo > settings.json ¦ cp settings.json ~/.claude/ ¦ dd of=~/.codex/x ¦ rm ~/.claude/*.json ¦ touch ~/.codex/"$f"
f=~/.codex/x; : > $f ¦ { ls; } &> ~/.codex/x ¦ find ~/.codex -delete ¦ mv .claude old ¦ touch a/../.claude/settings.json
`

const unclear = `
$cmd ¦ "$(which git)" push ¦ git "$verb" ¦ git pu?h ¦ git {push,origin} ¦ /usr/bin/gi* push ¦ gh pr $x ¦ npm i -$f x ¦ go install "$p"
eval "$x" ¦ eval "echo $x" ¦ sh -c "$x" ¦ ls | xargs git ¦ ls | xargs -I% % x ¦ find . -exec {} \; ¦ x=log; read x; git $x
x=pu; x+=sh; git $x ¦ IFS=:; c=git:push; $c ¦ git --config-env=alias.x=V x ¦ ls | xargs sh -c
`

func check(t *testing.T, g Gate, table, want string) {
	t.Helper()
	for _, line := range lines(table) {
		if got := g.Command("", line); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s\n\tgot %q, want %q", line, got, want)
		}
	}
}

func TestDefaultRules(t *testing.T) {
	g := sample()
	check(t, g, everyday, "")
	check(t, g, pushing, "push or publish")
	check(t, g, installing, "gates: {allow: [")
	check(t, g, launching, "another agent")
	check(t, g, touchingSettings, "your own settings")
	check(t, g, unclear, "line itself")
	check(t, g, `cat x | sh ¦ cat x | bash -s a ¦ bash <(cat x) ¦ . <(cat x) ¦ sh < <(cat x) ¦ cat x | sh /dev/stdin`, "from a pipe")
	check(t, g, `echo "a ¦ if true ¦ sh -c 'echo "'`, "cannot be parsed")
	check(t, g, `npm_config_global=true npm i x ¦ env PIP_USER=1 pip install x`, "makes installs global")
	check(t, g, strings.Repeat("eval ", 50)+"ls\n"+strings.Repeat("x", maxLine+1), "too long or too deeply")
}

func TestOnly(t *testing.T) {
	g := sample()
	g.Only = []string{"go test", "npx jest", "python -m pytest", "find", "git push", ""}
	check(t, g, `go test ./... ¦ cd x && go test || echo no ¦ orch done ¦ timeout 9 go test ¦ npx jest a ¦ python -m pytest ¦ find .`, "")
	check(t, g, `go build ¦ go testify ¦ go test; rm x ¦ echo $(ls) ¦ go $x ¦ ./go test ¦ ./echo ¦ env rm x ¦ npx tsc ¦ find . -exec rm {} +`, "may run only")
	check(t, g, `git push`, "push or publish")
}

func TestAllowed(t *testing.T) {
	g := sample()
	g.Allowed = []string{"npm install -g typescript", "sudo apt-get install -y jq", "cargo install", "git push origin", " "}
	check(t, g, `npm install -g typescript ¦ timeout 9 npm install -g typescript --silent ¦ sudo apt-get install -y jq
cargo install a b ¦ git push origin main`, "")
	check(t, g, `npm install -g typescript x ¦ npm install -g typescript-x ¦ npm install -g typescript "$x" ¦ npm install -g typescript -- x
ls | xargs npm install -g typescript ¦ sudo apt-get install -y jq x ¦ sudo ls ¦ npm install -g typescript && npm i -g x`, "gates: {allow: [")
	check(t, g, `git push fork`, "push or publish")
}

func TestWrappingHidesNothing(t *testing.T) {
	refused := lines(pushing + installing[1:] + launching[1:] + touchingSettings[1:] + unclear[1:])
	forms := lines(`true && { @⏎} ¦ ( @⏎) | cat ¦ f() { @⏎} ¦ echo "$( @⏎)" ¦ cat <( @⏎) ¦ if true; then @⏎fi ¦ for i in 1 2; do @⏎done
sh -c § ¦ bash -lc § ¦ eval § ¦ trap § EXIT ¦ zsh <<< § ¦ env -u A B=1 nohup sh -c § ¦ timeout -s 9 5 nice -n1 bash -c §
command exec setsid stdbuf -oL sh -c § ¦ xargs -n 1 sh -c § ¦ find . -exec sh -c § \; ¦ uv run sh -c §`)
	rapid.Check(t, func(t *rapid.T) {
		line, plain := rapid.SampledFrom(refused).Draw(t, "line"), "go test"
		for _, form := range rapid.SliceOfN(rapid.SampledFrom(forms), 1, 4).Draw(t, "forms") {
			line = strings.NewReplacer("@", line, "§", quote([]string{line})).Replace(form)
			plain = strings.NewReplacer("@", plain, "§", quote([]string{plain})).Replace(form)
		}
		if sample().Command("", line) == "" {
			t.Fatalf("allowed: %s", line)
		}
		if why := sample().Command("", plain); why != "" {
			t.Fatalf("refused %s: %s", plain, why)
		}
	})
}

func FuzzCommand(f *testing.F) {
	for _, line := range lines(everyday + pushing[1:] + unclear[1:]) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		g := sample()
		if g.Command("", "git push\n"+line) == "" {
			t.Errorf("%q hid the push before it", line)
		}
		wide := g.Command("", line)
		if g.Only = []string{"git", "npm"}; wide != "" && g.Command("", line) == "" {
			t.Errorf("an allowlist let %q through", line)
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	g := folders(b)
	for b.Loop() {
		if why := g.Command(g.Tree, `cd src && timeout 60 go test -run X $(go list ./...) 2>&1 | tee "$TMPDIR/log" && git commit -am "Fix it"`); why != "" {
			b.Fatal(why)
		}
	}
}
