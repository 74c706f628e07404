package runs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tollgate/internal/metrics"
)

func TestBreakerOpensAfterFiveLostRunsAndClosesOnAProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, key := newBreakers(metrics.New(prometheus.NewRegistry())), breakerKey{"p", "c", "m"}
		expect := func(step string, key breakerKey, allowed bool) *trial {
			t.Helper()
			trial, err := b.allow(key)
			if (err == nil) != allowed {
				t.Fatalf("%s: error %v, want allowed %v", step, err, allowed)
			}
			return trial
		}
		for _, v := range []verdict{providerDown, providerDown, providerUp, providerDown, providerDown, providerDown, noVerdict, providerDown, providerDown} {
			expect("before five in a row", key, true).end(v)
		}
		expect("open", key, false)
		expect("another model", breakerKey{"p", "c", "other"}, true).end(providerUp)

		time.Sleep(breakerRest + time.Second)
		probe := expect("probe", key, true)
		expect("beside the probe", key, false)
		probe.end(noVerdict)
		expect("probe after a cancelled one", key, true).end(providerDown)
		expect("open again", key, false)

		time.Sleep(breakerRest + time.Second)
		expect("probe", key, true).providerAnswered()
		expect("closed", key, true).end(providerUp)
		if len(b.byKey) != 0 {
			t.Errorf("%d healthy breakers are still kept", len(b.byKey))
		}
	})
}
