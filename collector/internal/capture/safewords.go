package capture

import (
	"regexp"
	"strings"
)

// safeWordList has the words that an anonymized capture keeps, in any case. They are the words of Kubernetes, of Linux,
// and of hardware that is sold to everyone. A word that is missing costs only a replacement.
const safeWordList = `
always running pending succeeded failed unknown guaranteed burstable besteffort tcp udp sctp true false yes no on off none
noschedule prefernoschedule noexecute ready not unschedulable unreachable pressure unavailable network disk uninitialized
out of service cloudprovider control plane master worker role hostname arch os instance type zone region failure domain
kubernetes io beta node topology linux windows amd arm ppc com org net example lab resource

cpu memory pods pid ephemeral storage hugepages attachable volumes available nodefs imagefs containerfs inodesfree
full pcpus only distribute cpus across numa cores align by socket prefer uncorecache strict reservation closest nodes max allowable

manager managers device devices plugin plugins pod level resources sidecar containers all alpha policy options in place cdi vertical
scaling exclusive rotate kubelet server certificate dynamic allocation dra qos swap graceful shutdown get
fix defaulting class list use active restart container exits namespaces support volume bind mount

kubepods slice scope cri containerd nerdctl crio docker libpod

gpu gpus vgpu mig shared sharing strategy single mixed capable config state product count replicas family machine compute major minor
cuda driver runtime version revision rev clique present enabled disabled balanced time slicing mps mode engines copy decoder encoder
jpeg ofa multiprocessors slices deploy gfd timestamp invalid me ampere hopper blackwell turing volta pascal ada lovelace
fpga nic vf pf sf sriov netdevice dpdk vfio rdma hca efa neuron neuroncore neurondevice tpu gaudi qat sgx dsa xe accelerator card dev
gpumem gpucores percentage mem number priority volcano sh aliyun workload management
token slot kvm tun vhost fuse bandwidth ports port lanes ssd licence license model firmware function ipsec

nvidia intel mellanox google aws amazon amazonaws vpc habana ai xilinx openshift kubevirt samsung micron kioxia
tesla geforce quadro rtx gtx sxm pcie hbm nvl oam instinct radeon pro edition generation arc flex data center elastic block store

standard metal nano micro small medium large xlarge highgpu ultragpu megagpu highmem highcpu asr amsr isr ads

eth eno ens enp ibp ibs ibo rocep bond mlx core bnxt ice idpf iavf igb igc ixgbe ixgbevf ena gve sfc qede cxgb ionic hfi irdma
virtio pci pcieport nvme nouveau amdgpu xcp habanalabs uio generic vmxnet aux auxiliary platform vnet rep
`

var safeWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(safeWordList) {
		words[word] = true
	}
	return words
}()

const (
	// uuid also matches a UUID as systemd spells it in a cgroup's name.
	uuid = `[0-9a-fA-F]{8}(?:[-_][0-9a-fA-F]{4}){3}[-_][0-9a-fA-F]{12}`
	// pciAddress also matches an address that is spelled with dashes, as in the name of a DRA device.
	pciAddress  = `[0-9a-fA-F]{4,8}[-:][0-9a-fA-F]{2}[-:][0-9a-fA-F]{2}[-.][0-7]\b`
	generatedID = uuid + `|` + pciAddress
	// digitGroups matches an IPv6 address, or three or more groups of digits, as in an IPv4 address, a MAC address or
	// an account number. Each group alone would pass for an index.
	digitGroups = `(?i:[0-9a-f]{4}(?::[0-9a-f]{1,4})*::[0-9a-f:]*|[0-9a-f]{1,4}(?:[-_.:][0-9a-f]{1,4}){2,}\b)`
)

var (
	// wordPattern finds the words of a text. What lies between them is punctuation.
	wordPattern = regexp.MustCompile(generatedID + `|` + digitGroups + `|[\pL\pM\pN]+`)
	// gateWordPattern finds the words of a feature gate, such as CPU, Manager and Policy.
	gateWordPattern = regexp.MustCompile(`CPU|NUMA|CDI|DRA|QoS|\p{Lu}[\p{Ll}\pN]+|[\pL\pM\pN]+`)
	idPattern       = regexp.MustCompile(`^(?:` + generatedID + `)$`)
	pciPattern      = regexp.MustCompile(`^` + pciAddress + `$`)
	gpuUUIDPattern  = regexp.MustCompile(`^(?:GPU|MIG)-` + uuid + `$`)
	// hexIDPattern matches the ids of static pods and containers.
	hexIDPattern = regexp.MustCompile(`^[0-9a-f]{32,}$`)
	// numberPattern matches a count, a quantity, a percentage or a version.
	numberPattern = regexp.MustCompile(`^v?\d+(?:\.\d+){0,2}(?:[eE]\d+|[kKMGTPE]i?B?|[m%])?$`)
	// identifierPattern matches a word that could identify something: it has groups, a long number, many digits or a hexadecimal value.
	identifierPattern = regexp.MustCompile(`[-_.:]|\pN{5}|(?:\pN\PN*){8}|^(?i:[0-9a-f]{6,})$`)
	// amountPattern finds the letters that follow the number in a word such as 40GB.
	amountPattern = regexp.MustCompile(`^\pN+([\pL\pM]*)`)
	// unitPattern matches the units in the names of page sizes, models and GPU profiles, or no unit.
	unitPattern   = regexp.MustCompile(`^(?i:[kmg]i|[gt]b|[gcq]|)$`)
	letterPattern = regexp.MustCompile(`[\pL\pM]+`)
)

// isSafeInID accepts the hexadecimal id of a static pod or a container, and any safe word.
func isSafeInID(word string) bool {
	return hexIDPattern.MatchString(word) || isSafeWord(word)
}

// isSafeInText accepts PCI addresses, and the safe words that are neither amounts nor UUIDs.
func isSafeInText(word string) bool {
	if idPattern.MatchString(word) {
		return pciPattern.MatchString(word)
	}
	return !amountPattern.MatchString(word) && isSafeWord(word)
}

// isSafeWord accepts generated ids, short numbers, the listed words, and codes made of those, such as H100, 40GB, mlx5 and enp65s0f1.
func isSafeWord(word string) bool {
	if idPattern.MatchString(word) {
		return true
	}
	if identifierPattern.MatchString(word) {
		return false
	}
	if amount := amountPattern.FindStringSubmatch(word); amount != nil {
		unit := strings.ToLower(amount[1])
		if !unitPattern.MatchString(unit) && !safeWords[unit] {
			return false
		}
	}
	longestUnlisted := 1
	if strings.ContainsAny(word, "0123456789") {
		longestUnlisted = 2
	}
	for _, letters := range letterPattern.FindAllString(word, -1) {
		if len(letters) > longestUnlisted && !safeWords[strings.ToLower(letters)] {
			return false
		}
	}
	return true
}
