package home_test

import (
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestCapabilitiesAreTheServersAndFollowTheProfile(t *testing.T) {
	node, _, alice := setup(t)
	can, err := alice.Capabilities(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if lacking := can.Lacking(); len(lacking) > 0 {
		t.Errorf("the embedded ClickHouse lacks %v", lacking)
	}
	if !can.HasFunction("arrayFold") || can.HasFunction("noSuchFunction") || can.HasSetting("no_such_setting") ||
		!can.Settings().CanChange("join_use_nulls") {
		t.Error("the functions or the settings are not the server's")
	}

	node.RestartWithUsers(t, testnode.User{
		Name: "alice", Password: "pw", Profile: "<readonly>1</readonly><log_comment>a=b c</log_comment>",
	})
	eventually(t, "the new profile is seen", func() bool {
		now, err := alice.Capabilities(t.Context())
		comment := now.Settings()["log_comment"]
		return err == nil && now.Digest() != can.Digest() && comment.Value == "a=b c" && comment.Stated &&
			comment.Locked
	})
}
