// Package egress is the only way from a sandbox to the network: a proxy to the hosts that the operator allows.
package egress

import (
	"regexp"

	"tollgate/internal/fault"
)

const maxHosts = 200

var validEntry = regexp.MustCompile(`^((\*\.)?[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(:\d{1,5})?$`).MatchString

// CheckAllowlist refuses entries that are not host, host:port or *.domain.
func CheckAllowlist(hosts []string) error {
	if len(hosts) > maxHosts {
		return fault.Field("allowed_hosts", "has %d entries; the limit is %d", len(hosts), maxHosts)
	}
	for _, host := range hosts {
		if !validEntry(host) {
			return fault.Field("allowed_hosts", "has %.100q; write host, host:port or *.domain, with no scheme or path", host)
		}
	}
	return nil
}
