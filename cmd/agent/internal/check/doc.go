// Package check is /v1/check, where a service in any language asks whether to admit a request.
// docs/sidecar.md describes the parameters and the answer.
//
// A request names its policies in the query, or posts a batch as JSON. Either becomes a list of
// claims for agent.CheckAll, so a refusal by one policy charges none. Only rates apply to a check, since its
// caller never says when the request ends. /v1/acquire asks in the same way for a permit, which
// /v1/done ends. The query is read and the answer written by hand,
// because the general libraries would cost more than the decision.
package check
