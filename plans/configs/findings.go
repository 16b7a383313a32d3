package configs

import "kops/ops"

// Findings that refuse a change.
var (
	CodeUnread = ops.Define("unread-records", ops.Rule{
		Title: "Groups would lose records that they have not read", Level: ops.Refuse,
		Remedy: "Let them catch up, or keep more. To accept one group's loss, pass --waive unread-records:GROUP.",
	})
	CodeReadersUnknown = ops.Define("readers-unknown", ops.Rule{
		Title: "Not every reader can be checked", Level: ops.Refuse,
		Remedy: "Remove the cause, or make sure yourself that nobody needs the records.",
	})
	CodeKeyless = ops.Define("keyless-records", ops.Rule{
		Title: "Compaction would make writes without a key fail", Level: ops.Refuse,
		Remedy: "Have every producer set a key first. Once they do, pass --waive keyless-records:TOPIC; compaction deletes the old records that have none.",
	})
	CodeKeylessUnknown = ops.Define("keyless-unknown", ops.Rule{
		Title: "The topic may be written without keys", Level: ops.Refuse,
		Remedy: "Run this again where the topic's records can be read. If you know that every producer sets a key, pass --waive keyless-unknown:TOPIC.",
	})
	CodeInheritedUnknown = ops.Define("inherited-unknown", ops.Rule{
		Title: "The value behind an override is unknown", Level: ops.Refuse, Unwaivable: true,
		Remedy: "Grant DescribeConfigs on the cluster, or set the value that you want.",
	})
	CodeLocalAboveTotal = ops.Define("local-above-total", ops.Rule{
		Title: "A local limit would exceed the total", Level: ops.Refuse, Unwaivable: true,
		Remedy: "Lower the local limit, or raise the total, in the same command.",
	})
	CodeInternalTopic = ops.Define("internal-retention", ops.Rule{
		Title: "The retention of an internal topic would change", Level: ops.Refuse,
		Remedy: "Leave it out. These topics hold state, such as every group's offsets, that cannot be rebuilt.",
	})
	CodeStopsWrites = ops.Define("min-isr-stops-writes", ops.Rule{
		Title: "The new min ISR is more than partitions can meet", Level: ops.Refuse,
		Remedy: "Bring the replicas back in sync, or raise the replication factor first.",
	})
	CodeEnablesUnclean = ops.Define("enables-unclean-election", ops.Rule{
		Title: "Unclean leader election would be enabled", Level: ops.Refuse,
		Remedy: "A replica that is out of sync could lead, and acknowledged records be lost. Start an in-sync replica if you can.",
	})
	CodeTieringOff = ops.Define("tiering-off", ops.Rule{
		Title: "Turning tiering off erases the remote data", Level: ops.Refuse,
		Remedy: "To stop uploading and keep the data, set " + ops.CopyDisabledKey + "=true, with " + ops.LocalTimeKey + "=-2 and " + ops.LocalSizeKey + "=-2.",
	})
)

// Findings that are only advice.
var (
	CodeNoEffect = ops.Define("no-effect", ops.Rule{
		Title: "Some settings have no effect", Level: ops.Warn,
		Remedy: "They are stored, and take effect if the policy or the tiering changes.",
	})
	CodeFutureTimestamps = ops.Define("future-timestamps", ops.Rule{
		Title: "Records are stamped in the future, so space may not be freed", Level: ops.Warn,
		Remedy: "A time limit deletes nothing from such a record on. Use a size limit, and correct the producer's clock or unit.",
	})
	CodeSizeBinds = ops.Define("size-binds-first", ops.Rule{
		Title: "The size limit deletes records before the new time", Level: ops.Warn,
		Remedy: "Raise the size limit too. It applies to each partition.",
	})
	CodeGrowthUnknown = ops.Define("growth-unknown", ops.Rule{
		Title: "Growth has no known bound", Level: ops.Warn,
		Remedy: "Watch the disks with kops check.",
	})
	CodeCompaction = ops.Define("compaction-removes", ops.Rule{
		Title: "Compaction will remove records that were kept", Level: ops.Warn,
		Remedy: "A group that is behind sees only the latest value of each key, and may miss deletions.",
	})
)

var (
	checkReaders = ops.NewCheck("No group loses records that it has not read", CodeUnread, CodeReadersUnknown)
	checkKeys    = ops.NewCheck("Recent records have keys", CodeKeyless, CodeKeylessUnknown)
	checkGrowth  = ops.NewCheck("Disks stay under 90%", ops.CodeDiskFull, ops.CodeDiskUnknown, CodeGrowthUnknown)
)
