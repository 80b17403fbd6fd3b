package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
)

// An Agent is the smallest coding agent: it has a shell tool, and speaks the
// Anthropic API.
type Agent struct {
	URL, Key string
	Screen   io.Writer // shows each command and its output
}

// Run takes one turn, and returns the model's answer.
func (a Agent) Run(ctx context.Context, prompt string) (string, error) {
	messages := []object{{"role": "user", "content": prompt}}
	for {
		reply, err := a.ask(ctx, messages)
		if err != nil {
			return "", err
		}
		if reply.Type != "tool_use" {
			return reply.Text, nil
		}
		command, remark, _ := strings.Cut(reply.Input.Command, " # ")
		fmt.Fprintf(a.Screen, "\n%s\n  $ %s\n", remark, command)
		output, _ := exec.CommandContext(ctx, "sh", "-c", command).CombinedOutput() // the output tells of a failure
		for line := range strings.Lines(string(output)) {
			fmt.Fprintln(a.Screen, " ", strings.TrimSuffix(line, "\n"))
		}
		messages = append(messages,
			object{"role": "assistant", "content": []any{reply}},
			object{"role": "user", "content": []any{object{"type": "tool_result", "tool_use_id": reply.ID, "content": string(output)}}})
	}
}

type replyBlock struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	ID    string `json:"id"`
	Name  string `json:"name"`
	Input struct {
		Command string `json:"command"`
	} `json:"input"`
}

func (a Agent) ask(ctx context.Context, messages []object) (replyBlock, error) {
	body := encode(object{"model": "scripted", "tools": []any{object{"name": "Bash"}}, "messages": messages})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL+"/v1/messages", strings.NewReader(body))
	if err != nil {
		return replyBlock{}, err
	}
	req.Header.Set("X-Api-Key", a.Key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return replyBlock{}, err
	}
	defer resp.Body.Close()
	var reply struct{ Content []replyBlock }
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil || len(reply.Content) == 0 {
		return replyBlock{}, fmt.Errorf("the model answered %s", resp.Status)
	}
	return reply.Content[0], nil
}
