package api

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"tollgate/api/httpio"
	"tollgate/billing"
	"tollgate/internal/page"
)

const (
	// csvWriteTimeout frees the connection of a client that has stopped reading.
	csvWriteTimeout = 2 * time.Minute
	// incompleteCSV ends a failed export, for clients that keep what they have received.
	incompleteCSV = "ERROR: this export failed and is incomplete"
)

var (
	totalsHeader = []string{"calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens",
		"credits", "premium_requests", "unreported_calls", "estimated_tokens", "estimated_credits"}
	entryHeader = []string{"id", "kind", "at", "recorded_at", "tenant", "user", "key", "agent", "model", "run_id", "call_id", "note"}

	// A cell also starts after a semicolon, in the locales where that is the separator.
	formulaStart = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)
)

// textCell keeps a spreadsheet from running text as a formula.
func textCell(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }

// knownCell is empty for a value that is unknown.
func knownCell[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func totalsCells(t billing.Totals) []string {
	var premium string
	if t.PremiumRequests != nil {
		premium = strconv.FormatFloat(*t.PremiumRequests, 'f', -1, 64)
	}
	return []string{knownCell(&t.Calls), knownCell(t.InputTokens), knownCell(t.OutputTokens), knownCell(t.CacheReadTokens),
		knownCell(t.CacheWriteTokens), knownCell(t.ReasoningTokens), knownCell(t.Credits), premium,
		knownCell(&t.UnreportedCalls), knownCell(t.EstimatedTokens), knownCell(t.EstimatedCredits)}
}

// csvDownload is a response whose rows are some cells of text and then the totals.
type csvDownload struct {
	rows       *csv.Writer
	controller *http.ResponseController
	request    *http.Request
}

func startCSV(w http.ResponseWriter, r *http.Request, filename string, textHeader []string, lastHeader ...string) csvDownload {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="`+filename+`"`)
	d := csvDownload{csv.NewWriter(w), http.NewResponseController(w), r}
	_ = d.controller.SetWriteDeadline(time.Now().Add(csvWriteTimeout))
	_ = d.rows.Write(slices.Concat(textHeader, totalsHeader, lastHeader))
	return d
}

// row leaves any error to flush. Texts that were added to a format go last, so that no released column moves.
func (d csvDownload) row(texts []string, totals billing.Totals, last ...string) {
	for _, cells := range [][]string{texts, last} {
		for i, text := range cells {
			cells[i] = textCell(text)
		}
	}
	_ = d.rows.Write(slices.Concat(texts, totalsCells(totals), last))
}

func (d csvDownload) flush() {
	if d.rows.Flush(); d.rows.Error() != nil {
		d.abort(d.rows.Error())
	}
	_ = d.controller.SetWriteDeadline(time.Now().Add(csvWriteTimeout))
}

// abort marks the file and breaks the connection, since a response that ended normally would look complete. It does not return.
func (d csvDownload) abort(cause error) {
	httpio.Logger(d.request).Warn("a CSV export was cut short", "error", cause)
	_ = d.rows.WriteAll([][]string{{incompleteCSV}})
	_ = d.controller.Flush()
	panic(http.ErrAbortHandler)
}

func writeReportCSV(w http.ResponseWriter, r *http.Request, report billing.Report) {
	download := startCSV(w, r, "usage.csv", report.GroupBy)
	for _, row := range report.Data {
		var groups []string
		for _, name := range report.GroupBy {
			groups = append(groups, row.Group(name))
		}
		download.row(groups, row.Totals)
	}
	download.flush()
}

// writeLedgerCSV goes page by page, so that a slow client holds no database connection.
func writeLedgerCSV(w http.ResponseWriter, r *http.Request, read func(page.Request) (page.List[billing.Entry], error)) error {
	list, err := read(page.Request{Limit: page.MaxLimit})
	if err != nil {
		return err
	}
	download := startCSV(w, r, "ledger.csv", entryHeader, "provider", "provider_model")
	for {
		for _, e := range list.Data {
			download.row([]string{knownCell(&e.ID), e.Kind, e.At.Format(time.RFC3339Nano), e.RecordedAt.Format(time.RFC3339Nano),
				e.Tenant, e.User, e.Key, e.Agent, e.Model, knownCell(e.RunID), knownCell(e.CallID), knownCell(e.Note)}, e.Totals,
				knownCell(e.Provider), knownCell(e.ProviderModel))
		}
		download.flush()
		if list.NextCursor == nil {
			return nil
		}
		if list, err = read(page.Request{Cursor: *list.NextCursor, Limit: page.MaxLimit}); err != nil {
			download.abort(err)
		}
	}
}
