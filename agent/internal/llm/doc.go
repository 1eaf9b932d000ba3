// Package llm counts the tokens in a call to a language model, in the formats of OpenAI, Anthropic, Gemini and Ollama.
//
// A Prompt estimates them from the request. An Answer finds the usage that the server reports, and tells
// when content begins. Each is written the bytes as they pass, in pieces of any size, and keeps a fixed
// amount of them. A field counts only at its own place in the JSON, so nothing that a model or its
// user writes can pass for one.
//
// # The estimate
//
// A prompt is a token for every 4 bytes, and at most 1,024 for each attachment. Its answer is max_tokens, or
// else 1,024, times the number of choices; an embedding has none. The middleware estimates from what comes
// of the body within 100 ms, up to 256 KiB, and corrects that later. A cost from Adjust replaces the
// estimate, though a route's does not.
//
// With no max_tokens, or one that the whole allowance could never hold, only the prompt must fit. If the
// estimate then does not, the request takes all that is left. An unused allowance admits any request.
//
// # The charge
//
// httplimit.Settle beats all of these.
//
//   - An answer that reports usage is charged that.
//   - One that is cut, or reports none, is charged what it did report, plus estimates of the prompt and text.
//   - An error with no usage is free, but for its prompt if it timed out or its client had left.
//   - Work that goes on, under "background": true, is charged the whole estimate.
//   - Fetching a stored answer is free. So is a count of tokens or a request with no body, unless its
//     answer has usage or is a stream.
package llm
