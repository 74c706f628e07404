package relay

import (
	"cmp"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"tollgate/agent"
	"tollgate/billing"
	"tollgate/internal/tracing"
)

// conventionalNames are the values of gen_ai.provider.name, which names a protocol's flavour and not a host.
var conventionalNames = map[agent.Wire]string{agent.WireAzure: "azure.ai.openai", agent.WireAnthropic: "anthropic", agent.WireGitHub: "github"}

func endHoldSpan(span trace.Span, hold *billing.Hold, stop *agent.Stop) {
	if hold != nil {
		span.SetAttributes(attribute.String("tollgate.call.id", hold.ID))
	}
	stop = cmp.Or(stop, &agent.Stop{})
	span.SetAttributes(tracing.Text("tollgate.budget", stop.Budget))
	tracing.End(span, string(stop.Subtype))
}

func (c *call) startSpan(target Target, u *upstream, hold *billing.Hold) trace.Span {
	_, span := tracing.Start(c.ctx, "chat "+target.Model, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		grant := c.gate.grant
		span.SetAttributes(attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", cmp.Or(conventionalNames[target.Provider.Wire], "openai")),
			tracing.Text("gen_ai.request.model", target.Model), attribute.String("gen_ai.conversation.id", grant.SessionID), attribute.String("server.address", u.base.Hostname()),
			tracing.Text("tollgate.provider", target.Name), attribute.String("tollgate.call.id", hold.ID), attribute.Int("tollgate.attempt", grant.Attempt))
	}
	return span
}

// endSpan takes the time of the call's last byte, since its usage is known only once it is settled.
func (a attempt) endSpan(span trace.Span, ended time.Time) {
	var failure string
	switch {
	case a.failure != nil && a.failure.silent:
		failure = "timeout"
	case a.failure != nil:
		failure = string(cmp.Or(a.failure.Code, agent.CodeUnavailable))
	case !a.completed:
		failure = "cancelled"
	}
	tracing.SetUsage(span, a.charged)
	tracing.End(span, failure, trace.WithTimestamp(ended))
}
