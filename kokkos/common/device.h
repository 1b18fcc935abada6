// The back-end table over a class that can run commands and copy. That class throws on a failure,
// and the table remembers it until the engine asks.
#ifndef MLIP_KOKKOS_COMMON_DEVICE_H
#define MLIP_KOKKOS_COMMON_DEVICE_H

#include "common/queue.h"
#include "common/staging.h"
#include "support/error.h"

#include <exception>
#include <string>

namespace mlip_device
{

// Holds some ten thousand atoms of the widest preset: enough to fill any card many times over.
constexpr size_t gpu_tile_bytes = size_t{384} << 20;

template <typename Device>
class Table : public mlip_backend
{
  public:
    static mlip_status create(const mlip_device_request *request, mlip_backend **backend,
                              mlip_error *err)
    {
        try {
            *backend = new Table(*request);
            return MLIP_OK;
        } catch (const std::exception &cause) {
            return mlip_fail(err, MLIP_ERROR_DEVICE, "%s", cause.what());
        }
    }

  private:
    explicit Table(const mlip_device_request &request)
        : mlip_backend{}, device(request), staging(device),
          queue(Device::lanes, request.is_double ? sizeof(double) : sizeof(float),
                device.library_flop())
    {
        std::snprintf(name, sizeof name, "%s", device.name().c_str());
        real_size = request.is_double ? sizeof(double) : sizeof(float);
        lanes = Device::lanes;
        is_cuda = Device::is_cuda;
        workers = 1;
        tile_bytes = device.tile_bytes();
        own_stream = device.stream_handle();
        std::snprintf(remark, sizeof remark, "%s", device.remark());
        fill_memory_calls();
        fill_work_calls();
    }

    template <typename Work>
    static void attempt(mlip_backend *self, bool has_work, Work work)
    {
        auto *table = static_cast<Table *>(self);
        try {
            if (has_work && table->failure.empty())
                work(*table);
        } catch (const std::exception &cause) {
            table->failure = cause.what();
        }
    }

    void start_queued()
    {
        const Commands &commands = queue.take();
        if (commands.empty())
            return;
        is_busy = true;
        traffic.launches += static_cast<int64_t>(commands.size());
        traffic.graphs += device.run(commands);
    }

    void wait()
    {
        start_queued();
        if (!is_busy)
            return;
        device.wait();
        is_busy = false;
        traffic.waits++;
        staging.deliver();
    }

    // Calls move(offset, bytes) for each piece, once the pinned memory has room for it.
    template <typename Move>
    void copy_in_pieces(size_t bytes, Move move)
    {
        start_queued();
        traffic.bytes_copied += static_cast<int64_t>(bytes);
        for (size_t done = 0, piece = 0; done < bytes; done += piece) {
            piece = std::min(bytes - done, Staging<Device>::most_bytes);
            if (!staging.has_room(piece)) {
                const size_t size = staging.size_for(piece);
                wait();
                staging.grow(size);
            }
            is_busy = true;
            move(done, piece);
        }
    }

    void fill_memory_calls()
    {
        allocate = [](mlip_backend *self, size_t bytes) {
            return static_cast<Table *>(self)->device.allocate(bytes);
        };
        release = [](mlip_backend *self, void *memory) {
            attempt(self, true, [](Table &t) { t.start_queued(); }); // it may use that memory
            static_cast<Table *>(self)->device.release(memory);
        };
        upload = [](mlip_backend *self, void *memory, const void *host, size_t bytes) {
            attempt(self, bytes > 0, [=](Table &t) {
                t.copy_in_pieces(bytes, [&](size_t at, size_t piece) {
                    t.staging.upload(static_cast<char *>(memory) + at,
                                     static_cast<const char *>(host) + at, piece);
                });
            });
        };
        download = [](mlip_backend *self, void *host, const void *memory, size_t bytes) {
            attempt(self, bytes > 0, [=](Table &t) {
                t.copy_in_pieces(bytes, [&](size_t at, size_t piece) {
                    t.staging.download(static_cast<char *>(host) + at,
                                       static_cast<const char *>(memory) + at, piece);
                });
            });
        };
        copy = [](mlip_backend *self, void *to, const void *from, size_t bytes) {
            attempt(self, bytes > 0, [=](Table &t) {
                t.start_queued();
                t.is_busy = true;
                t.traffic.launches++;
                t.device.copy(to, from, bytes);
            });
        };
    }

    void fill_work_calls()
    {
        clear = [](mlip_backend *self, void *memory, size_t bytes) {
            attempt(self, bytes > 0, [=](Table &t) { t.queue.clear(memory, bytes); });
        };
        launch = [](mlip_backend *self, const mlip_launch *work) {
            attempt(self, work->count > 0, [=](Table &t) { t.queue.launch(*work); });
        };
        gemm = [](mlip_backend *self, const mlip_gemm *args) {
            attempt(self, args->m > 0 && args->k > 0, [=](Table &t) { t.queue.gemm(*args); });
        };
        submit = [](mlip_backend *self) {
            attempt(self, true, [](Table &t) { t.start_queued(); });
        };
        use_stream = [](mlip_backend *self, void *const *stream) {
            attempt(self, true, [](Table &t) { t.wait(); }); // nothing else orders the two streams
            static_cast<Table *>(self)->device.use_stream(stream);
        };
        finish = [](mlip_backend *self, mlip_error *err) {
            attempt(self, true, [](Table &t) { t.wait(); });
            const std::string &cause = static_cast<Table *>(self)->failure;
            return cause.empty()
                       ? MLIP_OK
                       : mlip_fail(err, MLIP_ERROR_DEVICE, "%s: %s", self->name, cause.c_str());
        };
        destroy = [](mlip_backend *self) { delete static_cast<Table *>(self); };
    }

    Device device;
    Staging<Device> staging;
    Queue queue;
    bool is_busy = false; // with anything since the last wait
    std::string failure;
};

} // namespace mlip_device

#endif
