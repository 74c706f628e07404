package localpg

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// minMajor is the oldest PostgreSQL that a cluster is created with.
const minMajor = 13

// packagedDirs are where distributions keep the server programs off PATH.
var packagedDirs = []string{
	"/usr/lib/postgresql/*/bin", // Debian, Ubuntu
	"/usr/pgsql-*/bin",          // the PostgreSQL project's RPMs
	"/usr/lib/postgresql*/bin",  // openSUSE
	"/opt/pgsql-*/bin",          // Arch's previous major version
	"/usr/local/pgsql/bin",      // built from source
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// FindPrograms returns the folder of the newest installed `postgres` and `initdb`.
func FindPrograms() (dir string, err error) {
	newest := minMajor - 1
	for major, candidate := range installedPrograms() {
		if major > newest {
			newest, dir = major, candidate
		}
	}
	if dir == "" {
		return "", fmt.Errorf("no PostgreSQL server programs (postgres and initdb, version %d or later) were found: "+
			"run `make deps` or install the postgresql server package, or set DATABASE_URL", minMajor)
	}
	return dir, nil
}

// ProgramsFor returns the programs that Start would use for dir: those of the major version
// that wrote its cluster, or the newest if it has none yet.
func ProgramsFor(dir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, dataName, "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		return FindPrograms()
	}
	if err != nil {
		return "", err
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return "", fmt.Errorf("the database in %s has a damaged PG_VERSION: %w", dir, err)
	}
	programs, ok := installedPrograms()[major]
	if !ok {
		return "", fmt.Errorf("the database in %s was made by PostgreSQL %d, which is not installed: "+
			"install that version, or convert the database with pg_upgrade", dir, major)
	}
	return programs, nil
}

// installedPrograms maps each major version to its folder. PATH wins a tie.
func installedPrograms() map[int]string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range packagedDirs {
		matches, _ := filepath.Glob(pattern)
		dirs = append(dirs, matches...)
	}
	found, seen := map[int]string{}, map[string]bool{}
	for _, dir := range dirs {
		server, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
		if err != nil || !filepath.IsAbs(dir) || seen[server] {
			continue
		}
		seen[server] = true
		if major, ok := majorVersion(server); ok && found[major] == "" {
			found[major] = filepath.Dir(server)
		}
	}
	return found
}

// majorVersion runs server as the account that would serve with it, which rules out a copy below /root.
func majorVersion(server string) (major int, ok bool) {
	if _, err := os.Stat(filepath.Join(filepath.Dir(server), "initdb")); err != nil {
		return 0, false
	}
	account, err := serverAccount()
	if err != nil {
		return 0, false
	}
	output, err := command(account, server, "--version").Output()
	match := versionLine.FindSubmatch(output)
	if err != nil || match == nil {
		return 0, false
	}
	major, err = strconv.Atoi(string(match[1]))
	return major, err == nil
}
