package claude

import (
	"encoding/json"
	"slices"
	"strings"
)

// container is a JSON object or list as text. Its edits splice that text, so
// the user's layout stays, and a removal exactly undoes an addition.
type container string

// item is a member or an element, by offsets into its container.
type item struct {
	key               string
	lead              int // just after the previous value, or the opening bracket
	start, valueStart int
	end               int
}

const blanks = " \t\r\n"

// items expects valid JSON.
func (c container) items() (items []item) {
	decoder := json.NewDecoder(strings.NewReader(string(c)))
	open, _ := decoder.Token()
	for lead := int(decoder.InputOffset()); decoder.More(); lead = items[len(items)-1].end {
		it := item{lead: lead, start: len(c) - len(strings.TrimLeft(string(c[lead:]), blanks+","))}
		if open == json.Delim('{') {
			key, _ := decoder.Token()
			it.key, _ = key.(string)
		}
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		it.end = int(decoder.InputOffset())
		it.valueStart = it.end - len(value)
		items = append(items, it)
	}
	return items
}

// find returns the last member with a key, which is the one that counts.
func (c container) find(key string) (container, int) {
	for i, it := range slices.Backward(c.items()) {
		if it.key == key {
			return c[it.valueStart:it.end], i
		}
	}
	return "", -1
}

// add appends an item, indented like the first.
func (c container) add(text string) container {
	items := c.items()
	if len(items) == 0 {
		open := strings.IndexAny(string(c), "{[") + 1
		return c[:open] + container(text) + c[open:]
	}
	end := items[len(items)-1].end
	return c[:end] + "," + c[items[0].lead:items[0].start] + container(text) + c[end:]
}

func (c container) remove(i int) container {
	items := c.items()
	if i == 0 && len(items) > 1 {
		return c[:items[0].start] + c[items[1].start:]
	}
	return c[:items[i].lead] + c[items[i].end:]
}

// set gives a key a value, or with "" removes it.
func (c container) set(key string, value container) container {
	switch _, i := c.find(key); {
	case i < 0 && value == "":
		return c
	case i < 0:
		return c.add(`"` + key + `": ` + string(value))
	case value == "":
		return c.remove(i)
	default:
		it := c.items()[i]
		return c[:it.valueStart] + value + c[it.end:]
	}
}
