package documents

import "testing"

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{"é\n1", "\uFEFFé\r\n1", "\xff\xfe\xe9\x00\r\x00\n\x001\x00", "\xfe\xff\x00\xe9\x00\n\x001"} {
		if text, ok := Text([]byte(saved)); !ok || text != "é\n1" {
			t.Errorf("%q gives %q, %v", saved, text, ok)
		}
	}
	for _, other := range []string{"caf\xe9", "PK\x03\x04\x00"} {
		if _, ok := Text([]byte(other)); ok {
			t.Errorf("%q is taken for text", other)
		}
	}
}
