package share

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestEachLevelHasItsLimitAndNothingIsLeft(t *testing.T) {
	p := &Pool{Member: 2, Tenant: 3, All: 5}
	var releases []func()
	for i, step := range []struct {
		owner  Owner
		amount int64
		ok     bool
	}{
		{Owner{"a", "ann"}, 2, true}, {Owner{"a", "ann"}, 1, false}, {Owner{"a", "bob"}, 2, false}, {Owner{"a", ""}, 1, true},
		{Owner{"b", ""}, 3, false}, {Owner{"b", "ann"}, 2, true}, {Owner{"c", ""}, 1, false},
	} {
		if release, ok := p.TryTake(step.owner, step.amount); ok != step.ok {
			t.Fatalf("step %d: %v", i, ok)
		} else if ok {
			releases = append(releases, release, release)
		}
	}
	for _, release := range releases {
		release()
	}
	if len(p.shares) != 0 {
		t.Errorf("%d shares are still kept", len(p.shares))
	}
	if _, ok := p.TryTake(Owner{"a", "ann"}, 100); !ok {
		t.Error("more than a whole share can never be had")
	}
}

func TestATenantsBacklogIsNotInAnothersWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Pool{Tenant: 1, All: 2}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 50 {
			go func() { _, _ = p.Take(ctx, Owner{Tenant: "noisy"}, 1) }()
		}
		synctest.Wait()
		if _, ok := p.TryTake(Owner{Tenant: "quiet"}, 1); !ok {
			t.Error("the quiet tenant would have to wait")
		}
	})
}
