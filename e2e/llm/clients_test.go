package llm

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/flyball/flyball/internal/testserver"
)

// call asks the model at url, and returns its text and the tokens as the client was told them.
type call func(ctx context.Context, url, key string) (text string, tokens int64, err error)

func openAI(url, key string) *openai.Client {
	return new(openai.NewClient(openaioption.WithBaseURL(url+"/v1"), openaioption.WithAPIKey(key), openaioption.WithMaxRetries(0)))
}

func chat(ctx context.Context, url, key string) (string, int64, error) {
	got, err := openAI(url, key).Chat.Completions.New(ctx, openai.ChatCompletionNewParams{
		Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
	})
	if err != nil {
		return "", 0, err
	}
	return got.Choices[0].Message.Content, got.Usage.TotalTokens, nil
}

func chatStream(ctx context.Context, url, key string) (text string, tokens int64, err error) {
	stream := openAI(url, key).Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{
		Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	})
	defer stream.Close()
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			text += choice.Delta.Content
		}
		tokens = stream.Current().Usage.TotalTokens
	}
	return text, tokens, stream.Err()
}

func completion(ctx context.Context, url, key string) (string, int64, error) {
	got, err := openAI(url, key).Completions.New(ctx, openai.CompletionNewParams{Model: "m", MaxTokens: openai.Int(50)})
	if err != nil {
		return "", 0, err
	}
	return got.Choices[0].Text, got.Usage.TotalTokens, nil
}

func embedding(ctx context.Context, url, key string) (string, int64, error) {
	got, err := openAI(url, key).Embeddings.New(ctx, openai.EmbeddingNewParams{
		Model: "m", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("hello")},
	})
	if err != nil {
		return "", 0, err
	}
	return got.Model, got.Usage.TotalTokens, nil
}

func response(ctx context.Context, url, key string) (string, int64, error) {
	got, err := openAI(url, key).Responses.New(ctx, responses.ResponseNewParams{Model: "m"})
	if err != nil {
		return "", 0, err
	}
	return got.OutputText(), got.Usage.TotalTokens, nil
}

func responseStream(ctx context.Context, url, key string) (text string, tokens int64, err error) {
	stream := openAI(url, key).Responses.NewStreaming(ctx, responses.ResponseNewParams{Model: "m"})
	defer stream.Close()
	for stream.Next() {
		text += stream.Current().Delta
		tokens = stream.Current().Response.Usage.TotalTokens
	}
	return text, tokens, stream.Err()
}

func anthropicCall(url, key string) (*anthropic.MessageService, anthropic.MessageNewParams) {
	client := anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAuthToken(key), anthropicoption.WithMaxRetries(0))
	return &client.Messages, anthropic.MessageNewParams{
		Model: "m", MaxTokens: 1024, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hello"))},
	}
}

func readMessage(m *anthropic.Message, err error) (string, int64, error) {
	if err != nil {
		return "", 0, err
	}
	return m.Content[0].Text, m.Usage.InputTokens + m.Usage.CacheCreationInputTokens + m.Usage.CacheReadInputTokens + m.Usage.OutputTokens, nil
}

func message(ctx context.Context, url, key string) (string, int64, error) {
	messages, params := anthropicCall(url, key)
	return readMessage(messages.New(ctx, params))
}

func messageStream(ctx context.Context, url, key string) (string, int64, error) {
	messages, params := anthropicCall(url, key)
	stream := messages.NewStreaming(ctx, params)
	defer stream.Close()
	var whole anthropic.Message
	for stream.Next() {
		if err := whole.Accumulate(stream.Current()); err != nil {
			return "", 0, err
		}
	}
	return readMessage(&whole, stream.Err())
}

func gemini(streamed bool) call {
	return func(ctx context.Context, url, key string) (string, int64, error) {
		client, err := genai.NewClient(ctx, &genai.ClientConfig{
			Backend: genai.BackendGeminiAPI, APIKey: key,
			HTTPOptions: genai.HTTPOptions{BaseURL: url, APIVersion: "v1", Headers: map[string][]string{"Authorization": {"Bearer " + key}}},
		})
		if err != nil {
			return "", 0, err
		}
		var last *genai.GenerateContentResponse
		if streamed {
			for last, err = range client.Models.GenerateContentStream(ctx, "m", genai.Text("hello"), nil) {
				if err != nil {
					break
				}
			}
		} else {
			last, err = client.Models.GenerateContent(ctx, "m", genai.Text("hello"), nil)
		}
		if err != nil {
			return "", 0, err
		}
		return last.Text(), int64(last.UsageMetadata.TotalTokenCount), nil
	}
}

func TestTokensChargedAreThoseReported(t *testing.T) {
	// The allowances earn nothing back during the test, and are smaller than most estimates.
	const policies = `[
		{name: model, adapt: {first_token: 30s}},
		{name: requests, rate: 1/d, burst: 1000, key: bearer, scope: %[1]s},
		{name: tokens, rate: 1/d, burst: 1000, key: bearer, scope: %[1]s, cost: llm_tokens}]`
	calls := map[string]call{
		"chat": chat, "chat-stream": chatStream, "completion": completion, "embedding": embedding,
		"response": response, "response-stream": responseStream, "message": message, "message-stream": messageStream,
		"gemini": gemini(false), "gemini-stream": gemini(true),
	}
	const streams = 4
	for scope, compress := range map[string]bool{"instance": false, "redis": true} {
		t.Run(scope, func(t *testing.T) {
			flags := []string{"--proxy.policy=model", "--proxy.policy=requests", "--proxy.policy=tokens"}
			if scope == "redis" {
				flags = append(flags, "--redis.url=redis://"+testserver.StartRedis(t).Addr, "--redis.timeout=10s")
			}
			p := startProxy(t, serve(t, vendors{compress}), fmt.Sprintf(policies, scope), flags...)
			for key, call := range calls {
				text, reported, err := call(t.Context(), p.url, key)
				if err != nil || text != said || reported == 0 {
					t.Errorf("%s: got %q and %d tokens, %v", key, text, reported, err)
				}
				p.awaitIdle(t, "tokens")
				for policy, want := range map[string]float64{"tokens": float64(reported), "requests": 1} {
					left := p.number(t, "/v1/check?cost=1e-9&policy="+policy+"&key="+key, `"remaining": ?([0-9.]+)`)
					if charged := math.Round(1000 - left); charged != want {
						t.Errorf("%s: %v %s charged, want %v", key, charged, policy, want)
					}
				}
			}
			if got := p.number(t, "/metrics", `flyball_first_token_seconds_count\{policy="model"\} (\S+)`); got != streams {
				t.Errorf("%v first tokens were timed, want %d", got, streams)
			}
		})
	}
}
