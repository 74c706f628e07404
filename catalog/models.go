package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tollgate/tenants"
)

var (
	vendorSuffix   = regexp.MustCompile(`\s*\(.*\)$`)
	nameSeparators = strings.NewReplacer(" ", "-", ".", "-", "_", "-")
)

// modelKey is the same for an id and its display name: claude-sonnet-4-5 and "Claude Sonnet 4.5 (copilot)".
func modelKey(name string) string {
	return nameSeparators.Replace(strings.ToLower(vendorSuffix.ReplaceAllString(name, "")))
}

// pickModel returns the first of wanted that the tenant can use, or else a warning. With no list to check, an id is taken on trust.
func pickModel(wanted []string, tenant tenants.Tenant, listed func() []string) (model, warning string) {
	if len(wanted) == 0 {
		return "", ""
	}
	known := slices.Concat(listed(), tenant.AllowedModels)
	for _, name := range wanted {
		if len(known) == 0 && name == strings.ToLower(name) && !strings.ContainsAny(name, " ()") {
			return name, ""
		}
		for _, id := range known {
			if modelKey(id) == modelKey(name) && tenant.Allows(id) {
				return id, ""
			}
		}
	}
	return "", fmt.Sprintf("model %.200q is unknown to the provider or not allowed, so the run's model is used", strings.Join(wanted, ", "))
}
