package relay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

const maxKeyFileBytes = 16 << 10

// readKeyFile returns the key in a file. Tenants see its errors, so they leave out the path.
func readKeyFile(path string) (string, error) {
	data, err := readRegularFile(path)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	if err != nil {
		return "", fmt.Errorf("the provider's key file cannot be read: %w", err)
	}
	key := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if key == "" {
		return "", errors.New("the provider's key file is empty")
	}
	return key, nil
}

func readRegularFile(path string) ([]byte, error) {
	// Opening a pipe would block the call for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readAtMost(file, maxKeyFileBytes)
}
