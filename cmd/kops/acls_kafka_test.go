//go:build kafka

package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/scripts/lab/kafkalab"
)

// grant is one ACL of docs/acls.md.
type grant struct {
	operation, resource, name string
	denies                    bool
}

// documentedACLs reads a command's row of the table in docs/acls.md. Its topic is orders, unless it is one to be made.
func documentedACLs(t *testing.T, command string) []grant {
	page, err := os.ReadFile("../../docs/acls.md")
	row := regexp.MustCompile("(?m)^\\|[^|]*`" + command + "`[^|]*\\|(.*)\\|$").FindSubmatch(page)
	if err != nil || row == nil {
		t.Fatalf("docs/acls.md has no row for %s: %v", command, err)
	}
	columns := []grant{{resource: "cluster", name: "kafka-cluster"}, {resource: "topic", name: "*"}, {resource: "topic", name: "orders"}, {resource: "group"}}
	if command == "topic create" {
		columns[2].name = "made"
	}
	var grants []grant
	for i, cell := range strings.Split(string(row[1]), "|") {
		for _, words := range regexp.MustCompile(`([A-Z]\w+)(?: on (\w+))?`).FindAllStringSubmatch(cell, -1) {
			g := columns[i]
			if g.operation = words[1]; g.resource == "group" {
				g.name = map[string]string{"all": "*", "lock": "kops-operator-lock", "each": "billing"}[words[2]]
			} else if words[2] == "targets" {
				g.name = "made"
			}
			grants = append(grants, g)
		}
	}
	return grants
}

// guardedLab has the authoriser on, and a new principal for each set of ACLs.
type guardedLab struct {
	*lab
	admin *kgo.Client
	users *int
}

const mostUsers = 200

func newGuardedLab(t *testing.T) guardedLab {
	users := plainLogin
	for i := range mostUsers {
		users += fmt.Sprintf(` user_u%d="%s"`, i, planted)
	}
	authorizer, metadataVersion := "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "3.8"
	if underTest.ZooKeeper {
		authorizer, metadataVersion = "kafka.security.authorizer.AclAuthorizer", ""
	}
	l := newLab(t, kafkalab.Options{Brokers: 4, MetadataVersion: metadataVersion,
		Listeners: []kafkalab.Listener{{Name: "LOGIN", Protocol: "SASL_PLAINTEXT"}}, Properties: map[string]string{
			"authorizer.class.name": authorizer, "super.users": "User:ANONYMOUS",
			"listener.name.login.sasl.enabled.mechanisms": "PLAIN", "listener.name.login.plain.sasl.jaas.config": users + ";",
			"replication.quota.window.num": "2",
		}})
	admin, err := kgo.NewClient(kgo.SeedBrokers(l.Address(1)))
	l.must(err)
	t.Cleanup(admin.Close)
	return guardedLab{l, admin, new(0)}
}

// as returns the lab for a new principal with exactly these ACLs, and a state directory of its own.
func (g guardedLab) as(t *testing.T, grants []grant) *lab {
	l, user := g.in(t), fmt.Sprintf("u%d", *g.users)
	*g.users++
	create := kmsg.NewPtrCreateACLsRequest()
	for _, grant := range grants {
		acl := kmsg.CreateACLsRequestCreation{
			ResourceName: grant.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if grant.denies {
			acl.PermissionType = kmsg.ACLPermissionTypeDeny
		}
		l.must(acl.Operation.UnmarshalText([]byte(grant.operation)))
		l.must(acl.ResourceType.UnmarshalText([]byte(grant.resource)))
		create.Creations = append(create.Creations, acl)
	}
	_, err := create.RequestWith(t.Context(), g.admin)
	l.must(err)
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), g.admin)
	l.must(err)
	for _, broker := range metadata.Brokers {
		l.eventually("the ACLs to reach each broker", func() bool { return g.countACLs(int(broker.NodeID), user) == len(grants) })
	}
	l.write(user, "security.protocol=SASL_PLAINTEXT\n"+strings.Replace(passwordLogin("PLAIN", plainLogin, planted), "admin", user, 1))
	l.env = append(l.env, "KOPS_BOOTSTRAP_SERVER="+l.ListenerAddress(1, "LOGIN"), "KOPS_COMMAND_CONFIG="+user, "KOPS_STATE_DIR=state-"+user)
	return l
}

func (g guardedLab) countACLs(broker int, user string) (count int) {
	response, err := g.admin.Broker(broker).Request(g.Context(), &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: new("User:" + user),
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	})
	if err != nil {
		return -1
	}
	for _, resource := range response.(*kmsg.DescribeACLsResponse).Resources {
		count += len(resource.ACLs)
	}
	return count
}

// exactlyEnough runs a command without each of its documented ACLs in turn, and then with them all, which it returns.
func (g guardedLab) exactlyEnough(t *testing.T, command string, args ...string) (allowed *lab) {
	args = append(strings.Fields(command), args...)
	grants := documentedACLs(t, command)
	for i, removed := range grants {
		t.Run(fmt.Sprintf("%s without %s on %s %s", command, removed.operation, removed.resource, removed.name), func(t *testing.T) {
			l := g.as(t, slices.Delete(slices.Clone(grants), i, i+1))
			run := l.begin(args...)
			<-run.ended
			said := strings.Join(strings.Fields(run.text()), " ")
			// Alter implies Describe, and AlterConfigs DescribeConfigs, so the lesser may be missed first.
			l.wantText(said, fmt.Sprintf(`(%s|%s)\b[\w ]* on (the |all )?%s`, removed.operation,
				strings.NewReplacer("Alter", "Describe", "Read", "Describe", "Write", "Describe").Replace(removed.operation), removed.resource))
			// Every change is journalled before it is made.
			if journal := l.journalIn(fmt.Sprintf("state-u%d", *g.users-1)); journal != "" || (run.ProcessState.Success() && slices.Contains(args, "--yes")) {
				t.Fatalf("it went ahead:\n%s", run.text())
			}
		})
	}
	allowed = g.as(t, grants)
	run := allowed.begin(args...)
	<-run.ended
	// The manual says that these two go ahead on a preview with warnings.
	warned := regexp.MustCompile(`AUTHORIZATION|this\s+principal`).MatchString(run.text()) && command != "retention set" && command != "topic add-partitions"
	if !run.ProcessState.Success() || warned {
		t.Errorf("%s fails with its documented ACLs:\n%s", command, run.text())
	}
	return allowed
}

func (g guardedLab) writePlan(name, topic, replicas string) {
	g.write(name, fmt.Sprintf(`{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[%s]}]}`, topic, replicas))
}

func TestACLsOnKafka(t *testing.T) {
	g := newGuardedLab(t)
	g.tool("topics", "--create", "--topic", "orders", "--replica-assignment", "1:2:3")
	g.tool("topics", "--create", "--topic", "payroll", "--replica-assignment", "4:1:2")
	g.must(g.Fill(t.Context(), "orders", 1))
	g.must(g.Fill(t.Context(), "payroll", 8))
	g.tool("consumer-groups", "--reset-offsets", "--group", "billing", "--topic", "orders", "--topic", "payroll", "--to-earliest", "--execute")
	g.kops(0, "check", "--wait", "1m")
	execute := []string{"--execute", "--yes", "--stall-timeout", "30s"}

	g.exactlyEnough(t, "check")
	g.exactlyEnough(t, "snapshot", "--out", "snapshot.json")
	if !underTest.ZooKeeper { // which has no quorum to describe
		g.exactlyEnough(t, "upgrade status")
	}
	g.exactlyEnough(t, "reassign generate", "--drain", "4", "--out", "drain.json")
	t.Run("a principal that cannot see one topic", func(t *testing.T) { g.missesOneTopic(t) })

	g.exactlyEnough(t, "topic create", append(execute, "--topic", "made", "--partitions", "1", "--replication-factor", "3")...)
	g.exactlyEnough(t, "dlq inspect", "--topic", "orders")
	g.exactlyEnough(t, "dlq replay", append(execute, "--topic", "orders", "--to", "made", "--max-records", "3", "--confirm", "orders")...)
	g.exactlyEnough(t, "topic add-partitions", append(execute, "--topic", "orders", "--to", "2", "--confirm", "orders")...)
	g.wantText(g.tool("get-offsets"), "made:0:3", "orders:1:0")
	g.exactlyEnough(t, "lag")
	g.exactlyEnough(t, "config set", append(execute, "--topic", "orders", "max.message.bytes=2000000")...)
	g.exactlyEnough(t, "config describe", "--topic", "orders")
	g.exactlyEnough(t, "retention show", "--topics", "orders")
	t.Run("a move of a hidden topic is not passed over", func(t *testing.T) { g.missesOneMove(t) })
	g.exactlyEnough(t, "reset-offsets", append(execute, "--group", "billing", "--topic", "orders", "--to-latest", "--quiet-period", "0")...)
	g.exactlyEnough(t, "retention set", append(execute, "--topics", "orders", "--time", "1s", "--confirm", "orders")...)
	g.wantText(g.configs("orders"), "max.message.bytes=2000000", "retention.ms=1000")

	g.writePlan("plan.json", "orders", "4,2,3")
	mover := g.exactlyEnough(t, "reassign execute", append(execute, "--plan", "plan.json")...)
	g.wantText(g.placement()["orders-0"], "^4,2,3$")
	g.exactlyEnough(t, "reassign verify", "--plan", "plan.json")
	mover.kops(0, "runs", "undo", "--execute", "--yes")
	g.exactlyEnough(t, "elect-leaders", append(execute, "--away-from", "1")...)

	hooks := slices.Concat(execute, []string{"--stop-cmd", "labnode stop", "--start-cmd", "labnode start", "--settle", "0"})
	g.exactlyEnough(t, "restart", append(hooks, "--brokers", "2")...)
	g.exactlyEnough(t, "config delete", append(execute, "--topic", "orders", "max.message.bytes")...)
	g.exactlyEnough(t, "decommission", append(execute, "--broker", "4", "--stop-cmd", "labnode stop")...)
	g.wantGone("4")
	if underTest.ZooKeeper {
		return // there, both phases of an upgrade are restarts
	}
	// A roll makes the requests of a restart, so its dry run is enough to show the permissions.
	g.exactlyEnough(t, "upgrade roll", "--to", "4.5.0", "--restart-cmd", "true", "--waive", "outage", "--waive", "release-unverified")
	release := regexp.MustCompile(`^\d+\.\d+`).FindString(underTest.Version)
	g.exactlyEnough(t, "upgrade finalize", append(execute, "--confirm", release)...)
	g.wantText(g.tool("features", "describe"), `metadata.version.*FinalizedVersionLevel: `+release)
}

func (g guardedLab) missesOneTopic(t *testing.T) {
	before := g.placement()
	l := g.as(t, append(documentedACLs(t, "decommission"), grant{"All", "topic", "payroll", true}))
	const hidden = `topic payroll has replicas on`
	l.wantText(l.kops(3, "decommission", "--broker", "4", "--stop-cmd", "touch stopped", "--execute", "--yes"), hidden)
	l.wantText(l.kops(3, "restart", "--restart-cmd", "touch stopped", "--execute", "--yes"), hidden)
	l.wantText(l.kops(3, "check"), "Unhealthy", hidden)
	l.wantText(l.kops(3, "elect-leaders", "--execute", "--yes"), hidden)
	const named = `needs\s+Describe\s+on\s+topic\s+payroll`
	l.wantText(l.kops(3, "reassign", "generate", "--drain", "4"), named)
	l.kops(0, "reassign", "generate", "--drain", "4", "--topics", "orders")
	reader := g.as(t, append(documentedACLs(t, "lag"), grant{"All", "topic", "payroll", true}))
	l.wantText(reader.kops(1, "lag", "--group", "billing"), named)
	if _, err := os.Stat(l.path("stopped")); err == nil || fmt.Sprint(g.placement()) != fmt.Sprint(before) {
		t.Error("the cluster was changed")
	}
}

// missesOneMove holds a move at a crawl, and also tries the commands that rescue one.
func (g guardedLab) missesOneMove(t *testing.T) {
	g.must(g.Fill(t.Context(), "orders", 8))
	for topic, replicas := range map[string]string{"payroll": "3,1,2", "orders": "4,2,3"} {
		g.writePlan("slow.json", topic, replicas)
		g.tool("reassign-partitions", "--execute", "--additional", "--reassignment-json-file", g.path("slow.json"), "--throttle", "1")
	}
	blind := g.as(t, append(documentedACLs(t, "check"), grant{"All", "topic", "payroll", true}))
	listing := blind.begin("reassign", "list")
	<-listing.ended
	blind.wantText(listing.text(), `needs\s+Describe\s+on\s+topic\s+payroll`)
	blind.kops(3, "reassign", "throttle", "--clear")
	g.as(t, append(documentedACLs(t, "reassign cancel"), grant{"All", "topic", "payroll", true})).kops(0,
		"reassign", "cancel", "--topics", "orders", "--waive", "hidden-topics")

	g.exactlyEnough(t, "reassign cancel", "--topics", "orders", "--execute", "--yes")
	g.kops(0, "reassign", "cancel", "--topics", "payroll", "--execute", "--yes")
	g.exactlyEnough(t, "reassign throttle", "--clear", "--execute", "--yes")
}
