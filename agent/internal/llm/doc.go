// Package llm counts the tokens in a call to a language model, in the formats of OpenAI, Anthropic, Gemini and Ollama.
//
// A Prompt estimates them from the request. An Answer finds the usage that the server reports, and tells
// when content begins. Each is written the bytes as they pass, in pieces of any size, and keeps a fixed
// amount of them. A field counts only at its own place in the JSON, so nothing that a model or its
// user writes can pass for one.
package llm
