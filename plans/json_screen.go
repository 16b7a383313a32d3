package plans

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
)

// valueMaps are the keys of objects in which a null would read as 0 or as an empty setting.
var valueMaps = map[string]bool{`"configs"`: true, `"static_configs"`: true, `"broker_defaults"`: true, `"features"`: true, `"offsets"`: true}

// screening is a pass over a document that builds nothing. It finds what decoding
// would get wrong: a null that becomes broker 0, and lists too long to fit in memory.
type screening struct {
	*jsontext.Decoder
	partitions int
}

// screenJSON leaves mistakes of syntax to the decoder, which words them better.
func screenJSON(name string, text []byte) error {
	// Each partition is an object, so most files need no second pass.
	if !bytes.Contains(text, []byte("null")) && bytes.Count(text, []byte("{")) <= MaxPartitions {
		return nil
	}
	s := screening{Decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))}
	if problem, found := errors.AsType[InputError](s.value(false, true, false)); found {
		return Invalid("%s: %w", place(name, text, s.InputOffset()), problem)
	}
	return nil
}

func (s *screening) value(isPartitions, mayBeNull, inValueMap bool) error {
	token, err := s.ReadToken()
	switch {
	case err != nil:
		return err
	case token.Kind() == '[':
		err = s.elements(isPartitions)
	case token.Kind() == '{':
		err = s.members(inValueMap)
	case token.Kind() == 'n' && !mayBeNull:
		return Invalid("%s is null; give it a value, or remove it", s.StackPointer()[1:])
	default:
		return nil
	}
	if err == nil {
		_, err = s.ReadToken()
	}
	return err
}

func (s *screening) elements(isPartitions bool) error {
	for count := 1; s.PeekKind() != ']'; count++ {
		if isPartitions {
			if s.partitions++; s.partitions > MaxPartitions {
				return Invalid("it has more than the limit of %s", ops.Count(MaxPartitions, "partition"))
			}
		}
		if count > MaxPartitions {
			return Invalid("a list has more than the limit of %s", ops.Count(MaxPartitions, "item"))
		}
		if err := s.value(false, false, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *screening) members(inValueMap bool) error {
	for s.PeekKind() != '}' {
		key, err := s.ReadValue()
		if err == nil {
			err = s.value(string(key) == `"partitions"`, !inValueMap, inValueMap || valueMaps[string(key)])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
