package v1alpha1_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualExplainsEveryReason(t *testing.T) {
	source, err := os.ReadFile("reasons.go")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(reasons) == 0 {
		t.Fatal("found no reasons")
	}
	for _, reason := range reasons {
		if !strings.Contains(string(manual), "`"+reason[1]+"`") {
			t.Errorf("docs/troubleshooting.md does not explain %s", reason[1])
		}
	}
}
