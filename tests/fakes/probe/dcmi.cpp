// A strict libdcmi with two cards. FAKE_PRODUCT is A2, A3, 310P, 910 or 950.
// Built with -DOLD_DRIVER it lacks version 2 and dcmi_get_device_chip_info_v2.
// Structures are written whole, by offset, so that they share nothing with the binding under test.
#include <cstdint>

#include "faults.h"

namespace {

constexpr int kUnsupported = -8255;
constexpr int kCards[] = {4, 32768};
int initialised_version = 0;

bool Is(const char* product) { return std::strcmp(Setting("FAKE_PRODUCT", "A2"), product) == 0; }
int ChipsOnACard() { return Is("A3") || Is("310P") ? 2 : 1; }

bool V1(int card, int chip) {
  return initialised_version == 1 && (card == kCards[0] || card == kCards[1]) && chip >= 0 &&
         chip < ChipsOnACard();
}
bool V2(int device) { return initialised_version == 2 && (device == 0 || device == 1); }
int Logical(int card, int chip) { return (card == kCards[1]) * ChipsOnACard() + chip; }

template <typename T>
void Put(char* structure, int offset, T value) {
  std::memcpy(structure + offset, &value, sizeof value);
}

template <typename T>
int Give(T* out, T value) {
  *out = value;
  return 0;
}

int Chip(char* info, int size) {
  std::memset(info, 0, size);
  const char* name = Is("A3")     ? "Ascend910"
                     : Is("950")  ? "Ascend950PR"
                     : Is("310P") ? "310P3"
                     : Is("910")  ? "910B"
                                  : "910B4-1";
  std::strcpy(info, "Ascend");
  std::strcpy(info + 32, name);
  Put<uint32_t>(info, 96, 20);
  if (size > 100) std::strcpy(info + 100, Is("A3") ? "9392" : Is("950") ? "9579" : name);
  return 0;
}

int Hbm(int logical, char* info) {
  if (Is("310P")) return kUnsupported;
  std::memset(info, 0, 32);
  Put<uint64_t>(info, 0, 65536);
  Put<uint64_t>(info, 16, 3000 + logical);
  return 0;
}

int Pcie(int logical, char* info) {
  std::memset(info, 0, 64);
  Put<uint32_t>(info, 20, 0xC1 + logical);
  return 0;
}

int Processes(int logical, char* entries, int* count) {
  *count = logical == 0 ? 64 : 0;
  for (int i = 0; i < *count; ++i) {
    Put<int32_t>(entries, 16 * i, 5000000 + i);
    Put<uint64_t>(entries, 16 * i + 8, uint64_t{5} << 30);
  }
  return 0;
}

int Version(char* text, unsigned length) {
  std::memset(text, 0, length);
  std::strcpy(text, "25.3.rc1");
  return 0;
}

}  // namespace

extern "C" {

int dcmi_init() {
  ENTER(!initialised_version && !std::getenv("ASCEND_RT_VISIBLE_DEVICES"));
  return Is("950") ? kUnsupported : Give(&initialised_version, 1);
}
int dcmi_get_driver_version(char* text, unsigned length) {
  ENTER(initialised_version == 1 && length >= 64);
  return Version(text, length);
}
int dcmi_get_card_list(int* count, int* ids, int length) {
  ENTER(initialised_version == 1 && length == 64);
  std::memset(ids, 0, length * sizeof *ids);
  std::memcpy(ids, kCards, sizeof kCards);
  return Give(count, 2);
}
int dcmi_get_device_id_in_card(int card, int* chips, int* mcu, int* cpu) {
  ENTER(V1(card, 0));
  *mcu = *cpu = -1;
  return Give(chips, ChipsOnACard());
}
int dcmi_get_device_logic_id(int* logical, int card, int chip) {
  ENTER(V1(card, chip));
  return Give(logical, Logical(card, chip));
}
int dcmi_get_device_phyid_from_logicid(unsigned logical, unsigned* physical) {
  ENTER(initialised_version == 1 && logical < 4);
  return Give(physical, logical + 6);
}
int dcmi_get_device_chip_info(int card, int chip, char* info) {
  ENTER(V1(card, chip));
  return Chip(info, 100);
}
int dcmi_get_device_health(int card, int chip, unsigned* health) {
  ENTER(V1(card, chip));
  return Give(health, card == kCards[1] ? 2u : 0u);
}
int dcmi_get_device_hbm_info(int card, int chip, char* info) {
  ENTER(V1(card, chip));
  return Hbm(Logical(card, chip), info);
}
int dcmi_get_device_memory_info_v3(int card, int chip, char* info) {
  ENTER(V1(card, chip));
  if (!Is("310P") && !Is("910")) return kUnsupported;
  std::memset(info, 0, 112);
  Put<uint64_t>(info, 0, 44280 - 587 * chip);
  Put<uint64_t>(info, 8, 40000);
  return 0;
}
int dcmi_get_device_utilization_rate(int card, int chip, int kind, unsigned* percent) {
  ENTER(V1(card, chip) && kind == 2);
  return Give(percent, 37u);
}
int dcmi_get_device_resource_info(int card, int chip, char* entries, int* count) {
  ENTER(V1(card, chip));
  return Processes(Logical(card, chip), entries, count);
}
int dcmi_get_device_temperature(int card, int chip, int* celsius) {
  ENTER(V1(card, chip));
  return Give(celsius, 45);
}
int dcmi_get_device_power_info(int card, int chip, int* deciwatts) {
  ENTER(V1(card, chip));
  return Give(deciwatts, 915);
}
int dcmi_get_device_pcie_info_v2(int card, int chip, char* info) {
  ENTER(V1(card, chip));
  return Pcie(Logical(card, chip), info);
}

#ifndef OLD_DRIVER
int dcmi_get_device_chip_info_v2(int card, int chip, char* info) {
  ENTER(V1(card, chip));
  return Chip(info, 132);
}
int dcmiv2_init() {
  ENTER(!initialised_version && Is("950"));
  return Give(&initialised_version, 2);
}
int dcmiv2_get_driver_version(char* text, unsigned length) {
  ENTER(V2(0) && length >= 64);
  return Version(text, length);
}
int dcmiv2_get_device_list(int* ids, int* count, int length) {
  ENTER(V2(0) && length == 64);
  for (int i = 0; i < length; ++i) ids[i] = i;
  return Give(count, 2);
}
int dcmiv2_get_chip_phy_id_by_dev_id(int device, unsigned* physical) {
  ENTER(V2(device));
  return Give(physical, device + 6u);
}
int dcmiv2_get_device_chip_info(int device, char* info) {
  ENTER(V2(device));
  return Chip(info, 132);
}
int dcmiv2_get_device_health(int device, unsigned* health) {
  ENTER(V2(device));
  return Give(health, device ? 0xFFFFFFFFu : 0u);
}
int dcmiv2_get_device_hbm_info(int device, char* info) {
  ENTER(V2(device));
  return Hbm(device, info);
}
int dcmiv2_get_device_utilization_rate(int device, int kind, unsigned* percent) {
  ENTER(V2(device) && kind == 13);
  return Give(percent, 37u);
}
int dcmiv2_get_device_proc_mem_info(int device, char* entries, int* count) {
  ENTER(V2(device));
  return Processes(device, entries, count);
}
int dcmiv2_get_device_temperature(int device, int* celsius) {
  ENTER(V2(device));
  return Give(celsius, 45);
}
int dcmiv2_get_device_power_info(int device, int* deciwatts) {
  ENTER(V2(device));
  return Give(deciwatts, 915);
}
int dcmiv2_get_device_pcie_info(int device, char* info) {
  ENTER(V2(device));
  return Pcie(device, info);
}
#endif

}  // extern "C"
