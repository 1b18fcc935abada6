// Copies go through pinned memory. Only then can the host go on while they wait their turn.
#ifndef MLIP_KOKKOS_COMMON_STAGING_H
#define MLIP_KOKKOS_COMMON_STAGING_H

#include <algorithm>
#include <cstring>
#include <vector>

namespace mlip_device
{

template <typename Device>
class Staging
{
  public:
    // Pinned memory is scarce, so larger copies go in pieces.
    static constexpr size_t most_bytes = size_t{128} << 20;

    explicit Staging(Device &its_device) : device(its_device)
    {
    }
    Staging(const Staging &) = delete;
    Staging &operator=(const Staging &) = delete;
    ~Staging()
    {
        device.release_pinned(memory);
    }

    bool has_room(size_t bytes) const
    {
        return used + bytes <= size;
    }

    // What it must have, so that the copies since the last wait would fit with this one.
    size_t size_for(size_t bytes) const
    {
        return std::min(std::max(2 * (used + bytes), size_t{1} << 20), most_bytes);
    }

    // Only while no copy is under way.
    void grow(size_t bytes)
    {
        if (bytes <= size)
            return;
        device.release_pinned(memory);
        memory = nullptr;
        size = 0;
        memory = static_cast<char *>(device.allocate_pinned(bytes));
        size = bytes;
    }

    void upload(void *to, const void *host, size_t bytes)
    {
        device.upload(to, std::memcpy(take(bytes), host, bytes), bytes);
    }

    void download(void *host, const void *from, size_t bytes)
    {
        arrivals.push_back({host, take(bytes), bytes});
        device.download(arrivals.back().pinned, from, bytes);
    }

    // After a wait.
    void deliver()
    {
        for (const Arrival &arrival : arrivals)
            std::memcpy(arrival.host, arrival.pinned, arrival.bytes);
        arrivals.clear();
        used = 0;
    }

  private:
    struct Arrival {
        void *host, *pinned;
        size_t bytes;
    };

    char *take(size_t bytes)
    {
        constexpr size_t alignment = 256;
        char *place = memory + used;
        used += (bytes + alignment - 1) / alignment * alignment;
        return place;
    }

    Device &device;
    char *memory = nullptr;
    size_t size = 0, used = 0;
    std::vector<Arrival> arrivals;
};

} // namespace mlip_device

#endif
