package upstream

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"orch/internal/work"
)

const maxSecret = 64 << 10

var reference = work.Pattern(`\$\{([^}]*)\}`)

// References lists the NAME of each ${NAME} in text.
func References(text string) (names []string) {
	if strings.Contains(text, "${") {
		for _, match := range reference().FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// secrets holds a server's credentials, by name.
type secrets map[string]string

func readSecrets(s Server) (secrets, error) {
	values := secrets{}
	for _, name := range slices.Sorted(maps.Keys(s.Secrets)) {
		var err error
		if values[name], err = readSecret(s.Secrets[name]); err != nil {
			return nil, s.misconfigured("cannot read secret %s: %v", name, err).
				Then("put the credential in the file that `tools.%s.secrets.%s` names", s.Name, name)
		}
	}
	return values, nil
}

// readSecret leaves the path out of its errors, in case a credential was written in its place.
func readSecret(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would block
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSecret+1))
	value := strings.TrimRight(string(data), "\r\n")
	switch {
	case err != nil:
		return "", errors.Unwrap(err)
	case len(data) > maxSecret:
		return "", errors.New("its file is over 64 KiB")
	case value == "":
		return "", errors.New("its file is empty")
	}
	return value, nil
}

func (s secrets) fill(text string) string {
	return reference().ReplaceAllStringFunc(text, func(match string) string { return cmp.Or(s[match[2:len(match)-1]], match) })
}

// mask hides each line of each secret, as it is and as a URL or a quoted string would spell it.
func (s secrets) mask(text string) string {
	var forms []string
	for _, value := range s {
		for line := range strings.Lines(value) {
			// A short line of a longer secret, such as a brace, is no secret by itself.
			if line = strings.TrimSpace(line); line != "" && (len(line) >= 4 || line == strings.TrimSpace(value)) {
				quoted := strconv.Quote(line)
				forms = append(forms, line, url.QueryEscape(line), url.PathEscape(line), quoted[1:len(quoted)-1])
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // one may begin another
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[secret]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
