package ask

import (
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/voice"
)

// Item is one line of a checklist.
type Item struct {
	What, Why string
	Ticked    bool
}

// Checklist lets the user change the ticks, until Enter takes them as they stand.
// It is false if the input ends first.
func (t Terminal) Checklist(heading string, items []Item) bool {
	voice.Say(t, heading)
	width := 0
	for _, item := range items {
		width = max(width, min(len(item.What), 48))
	}
	for {
		for i, item := range items {
			fmt.Fprintln(t, strings.TrimRight(voice.Printable(fmt.Sprintf(" %2d [%s] %-*s  %s", i+1, map[bool]string{true: "x", false: " "}[item.Ticked], width, item.What, item.Why)), " "))
		}
		answer, ok := t.Line("Type numbers to tick or untick, or all, or none. Enter goes on:")
		if !ok || answer == "" {
			return ok
		}
		if err := toggle(items, answer); err != nil {
			voice.Say(t, err.Error())
		}
	}
}

// toggle changes nothing unless it understands the whole answer.
func toggle(items []Item, answer string) error {
	if answer = strings.ToLower(answer); answer == "all" || answer == "none" {
		for i := range items {
			items[i].Ticked = answer == "all"
		}
		return nil
	}
	var chosen []int
	for word := range strings.FieldsSeq(strings.ReplaceAll(answer, ",", " ")) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(items) {
			return fmt.Errorf("%.20q is not a number from 1 to %d", word, len(items))
		}
		chosen = append(chosen, n-1)
	}
	for _, i := range chosen {
		items[i].Ticked = !items[i].Ticked
	}
	return nil
}
