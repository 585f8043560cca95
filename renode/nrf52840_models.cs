// Parts of the nRF52840 that Renode lacks or models too loosely, and what is wired to the board.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Security.Cryptography;
using System.Threading;

using Antmicro.Renode.Backends.Terminals;
using Antmicro.Renode.Core;
using Antmicro.Renode.Logging;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.Miscellaneous;
using Antmicro.Renode.Peripherals.Timers;
using Antmicro.Renode.Peripherals.UART;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Hushmeter
{
    // Left alone, Renode makes up for slow spells by racing through idle ones, and the firmware's
    // timeouts then run out before the host's programs can answer.
    public static class NrfPace
    {
        public static void NeverCatchUp(this Emulation emulation)
        {
            var source = emulation.MasterTimeSource;
            if(source == paced)
            {
                return;
            }
            paced = source;
            var dueMs = 0.0;
            source.TimePassed += interval =>
            {
                if(source.AdvanceImmediately)
                {
                    return;
                }
                var nowMs = Environment.TickCount64;
                dueMs = Math.Max(dueMs + interval.TotalSeconds * 1000, nowMs - SlackMs);
                if(dueMs - nowMs > SlackMs)
                {
                    Thread.Sleep((int)(dueMs - nowMs));
                }
            };
        }

        private static MasterTimeSource paced;

        private const int SlackMs = 30;
    }

    // Flash that the core can change only through a controller. Loaders write to it directly.
    public class NrfFlash : IBytePeripheral, IWordPeripheral, IDoubleWordPeripheral,
        IMultibyteWritePeripheral, IKnownSize
    {
        public NrfFlash(int size)
        {
            cells = new byte[size];
            Fill(0, size, 0xFF);
        }

        public long Size => cells.Length;

        // Asked before each word is programmed.
        public Func<bool> BeginWrite = () => false;

        public void Reset() { }

        public void Save(string path) => File.WriteAllBytes(path, cells);

        public void Fill(long offset, int count, byte value) =>
            Array.Fill(cells, value, (int)offset, count);

        public byte ReadByte(long offset) => cells[offset];

        public ushort ReadWord(long offset) => BitConverter.ToUInt16(cells, (int)offset);

        public uint ReadDoubleWord(long offset) => BitConverter.ToUInt32(cells, (int)offset);

        public void WriteByte(long offset, byte value) => Refuse(offset, "not a whole word");

        public void WriteWord(long offset, ushort value) => Refuse(offset, "not a whole word");

        public void WriteDoubleWord(long offset, uint value)
        {
            if(offset % 4 != 0)
            {
                Refuse(offset, "not aligned");
            }
            else if(!BeginWrite())
            {
                Refuse(offset, "writing is not enabled");
            }
            else
            {
                BitConverter.GetBytes(ReadDoubleWord(offset) & value).CopyTo(cells, offset);
            }
        }

        public byte[] ReadBytes(long offset, int count, IPeripheral context = null) =>
            cells.AsSpan((int)offset, count).ToArray();

        public void WriteBytes(long offset, byte[] array, int startingIndex, int count,
            IPeripheral context = null) => Array.Copy(array, startingIndex, cells, offset, count);

        private void Refuse(long offset, string reason) =>
            this.Log(LogLevel.Error, "Write at offset 0x{0:X} refused: {1}", offset, reason);

        private readonly byte[] cells;
    }

    // The core stalls for as long as each operation takes on the chip, so it never sees READY low.
    public class NrfNvmc : IDoubleWordPeripheral, IKnownSize
    {
        public NrfNvmc(TranslationCPU cpu, NrfFlash flash, uint flashAddress)
        {
            this.cpu = cpu;
            this.flash = flash;
            this.flashAddress = flashAddress;
            flash.BeginWrite = BeginWrite;
            Reset();
        }

        public long Size => 0x1000;

        public void Reset()
        {
            mode = 0;
            cacheConfig = 0;
            partialEraseMs = 10;
            erasedMs.Clear();
        }

        public uint ReadDoubleWord(long offset)
        {
            switch(offset)
            {
            case Ready: return 1;
            case Config: return mode;
            case ErasePagePartialConfig: return partialEraseMs;
            case CacheConfig: return cacheConfig;
            default: this.LogUnhandledRead(offset); return 0;
            }
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case Config: mode = value & 3; break;
            case ErasePage: Erase(value, PageEraseMs); break;
            case ErasePagePartial: Erase(value, partialEraseMs); break;
            case ErasePagePartialConfig: partialEraseMs = value & 0x7F; break;
            case CacheConfig: cacheConfig = value; break;
            default: this.LogUnhandledWrite(offset, value); break;
            }
        }

        private bool BeginWrite()
        {
            if(mode == WriteEnabled)
            {
                Stall(WordWriteUs);
            }
            return mode == WriteEnabled;
        }

        private void Erase(uint address, uint ms)
        {
            var offset = (long)address - flashAddress;
            if(mode != EraseEnabled || offset < 0 || offset >= flash.Size || offset % PageBytes != 0)
            {
                this.Log(LogLevel.Error, "Erase at 0x{0:X} refused, with CONFIG {1}", address, mode);
                return;
            }
            // A page is undefined until its erases add up. Here a reset finds it erased in part.
            var total = Math.Min(erasedMs.GetValueOrDefault(offset) + ms, PageEraseMs);
            erasedMs[offset] = total % PageEraseMs;
            flash.Fill(offset, (int)(PageBytes * total / PageEraseMs), 0xFF);
            Stall(ms * 1000);
        }

        private void Stall(uint microseconds)
        {
            if(cpu.OnPossessedThread)
            {
                cpu.SkipTime(TimeInterval.FromMicroseconds(microseconds));
                cpu.RequestReturn();
            }
        }

        private uint mode, cacheConfig, partialEraseMs;
        private readonly Dictionary<long, uint> erasedMs = new Dictionary<long, uint>();
        private readonly TranslationCPU cpu;
        private readonly NrfFlash flash;
        private readonly uint flashAddress;

        private const long Ready = 0x400, Config = 0x504, ErasePage = 0x508,
            ErasePagePartial = 0x518, ErasePagePartialConfig = 0x51C, CacheConfig = 0x540;
        private const uint WriteEnabled = 1, EraseEnabled = 2;
        private const uint PageBytes = 4096, PageEraseMs = 85, WordWriteUs = 41;
    }

    // Renode's own UARTE has no shortcuts, and moves any number of bytes in no time. This one keeps
    // to the baud rate, but in batches: waking the core for each byte would be slow to emulate.
    public class NrfUarte : IUART, IDoubleWordPeripheral, IKnownSize, INRFEventProvider
    {
        public NrfUarte(IMachine machine)
        {
            this.machine = machine;
            receiveClock = BitClock("receive", ReceiveBatch);
            sendClock = BitClock("send", FinishSending);
            Reset();
        }

        public long Size => 0x1000;

        public GPIO IRQ { get; } = new GPIO();

        public uint BaudRate => (uint)(settings[Baudrate] * 16000000UL >> 32);

        public Bits StopBits => Bits.One;

        public Parity ParityBit => Parity.None;

        public event Action<byte> CharReceived;

        public event Action<uint> EventTriggered;

        // A monitor script cannot make up the distinct name that each terminal needs.
        public void CreatePty(string path)
        {
            var emulation = EmulationManager.Instance.CurrentEmulation;
            var terminal = new UartPtyTerminal(path, true);
            var name = $"{emulation[machine]}_{machine.GetLocalName(this)}";
            emulation.ExternalsManager.AddExternal(terminal, name);
            emulation.Connector.Connect(this, terminal);
        }

        // Bytes that the far end has yet to send outlast a reset, and wait for the receiver.
        public void Reset()
        {
            lock(wire)
            {
                foreach(var offset in new[] { Shorts, Enable, PselTxd, PselRxd, RxdPtr, RxdMaxcnt,
                    TxdPtr, TxdMaxcnt })
                {
                    settings[offset] = 0;
                }
                settings[Baudrate] = 0x04000000;
                events = interruptMask = 0;
                receiving = false;
                IRQ.Unset();
            }
            receiveClock.Enabled = sendClock.Enabled = false;
        }

        public void WriteChar(byte value)
        {
            wire.Enqueue(value);
            receiveClock.Enabled = receiving;
        }

        public uint ReadDoubleWord(long offset)
        {
            if(IsEvent(offset))
            {
                return (events & EventBit(offset)) != 0 ? 1u : 0u;
            }
            if(offset == Intenset || offset == Intenclr)
            {
                return interruptMask;
            }
            if(!settings.TryGetValue(offset, out var value))
            {
                this.LogUnhandledRead(offset);
            }
            return value;
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            if(IsEvent(offset))
            {
                SetEvent(offset, value != 0);
            }
            else if(offset == Intenset || offset == Intenclr)
            {
                lock(wire)
                {
                    interruptMask = offset == Intenset ? interruptMask | value : interruptMask & ~value;
                    IRQ.Set((events & interruptMask) != 0);
                }
            }
            else if(offset == StartRx)
            {
                StartReceiving();
                Start(receiveClock, BatchBytes, receiving && !wire.IsEmpty);
            }
            else if(offset == StartTx)
            {
                sendAt = settings[TxdPtr];
                sendEnd = sendAt + settings[TxdMaxcnt];
                if(CanTransfer(sendAt, sendEnd))
                {
                    Start(sendClock, sendEnd - sendAt, true);
                }
            }
            else if(settings.ContainsKey(offset))
            {
                settings[offset] = value;
            }
            else
            {
                this.LogUnhandledWrite(offset, value);
            }
        }

        private LimitTimer BitClock(string name, Action onLimit)
        {
            var clock = new LimitTimer(machine.ClockSource, 1, this, name, 1, eventEnabled: true);
            clock.LimitReached += onLimit;
            return clock;
        }

        private void Start(LimitTimer clock, uint bytes, bool enabled)
        {
            // The core runs ahead of the clocks, and must not run past this one's first tick.
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                cpu.SyncTime();
                (cpu as TranslationCPU)?.RequestReturn();
            }
            clock.Frequency = BaudRate;
            clock.Limit = bytes * BitsPerByte;
            clock.ResetValue();
            clock.Enabled = enabled;
        }

        private bool CanTransfer(uint start, uint end)
        {
            if(settings[Enable] == Enabled && RamStart <= start && start < end && end <= RamEnd)
            {
                return true;
            }
            this.Log(LogLevel.Error, "Transfer at 0x{0:X} refused: disabled, empty or not in RAM", start);
            return false;
        }

        private void StartReceiving()
        {
            receiveAt = settings[RxdPtr];
            receiveEnd = receiveAt + settings[RxdMaxcnt];
            receiving = CanTransfer(receiveAt, receiveEnd);
        }

        private void ReceiveBatch()
        {
            for(var i = 0; i < BatchBytes && receiving && wire.TryDequeue(out var value); i++)
            {
                machine.SystemBus.WriteByte(receiveAt++, value);
                Raise(RxdRdy);
                if(receiveAt == receiveEnd)
                {
                    receiving = false;
                    Raise(EndRx);
                    if((settings[Shorts] & EndRxStartRx) != 0)
                    {
                        StartReceiving();
                    }
                }
            }
            // In this order, a byte that the terminal's thread adds meanwhile is not left waiting.
            receiveClock.Enabled = false;
            if(receiving && !wire.IsEmpty)
            {
                receiveClock.Enabled = true;
            }
        }

        private void FinishSending()
        {
            sendClock.Enabled = false;
            while(sendAt < sendEnd)
            {
                var value = machine.SystemBus.ReadByte(sendAt++);
                CharReceived?.Invoke(value);
            }
            Raise(EndTx);
        }

        private void Raise(long offset)
        {
            EventTriggered?.Invoke((uint)offset);
            SetEvent(offset, true);
        }

        private void SetEvent(long offset, bool happened)
        {
            lock(wire)
            {
                events = happened ? events | EventBit(offset) : events & ~EventBit(offset);
                IRQ.Set((events & interruptMask) != 0);
            }
        }

        private static bool IsEvent(long offset) =>
            offset == RxdRdy || offset == EndRx || offset == EndTx;

        // An event's place among the event registers is also its bit in INTEN.
        private static uint EventBit(long offset) => 1u << (int)(offset - 0x100) / 4;

        private uint events, interruptMask, receiveAt, receiveEnd, sendAt, sendEnd;
        private bool receiving;
        private readonly Dictionary<long, uint> settings = new Dictionary<long, uint>();
        private readonly ConcurrentQueue<byte> wire = new ConcurrentQueue<byte>();
        private readonly LimitTimer receiveClock, sendClock;
        private readonly IMachine machine;

        private const long StartRx = 0x000, StartTx = 0x008, RxdRdy = 0x108, EndRx = 0x110,
            EndTx = 0x120, Shorts = 0x200, Intenset = 0x304, Intenclr = 0x308, Enable = 0x500,
            PselTxd = 0x50C, PselRxd = 0x514, Baudrate = 0x524, RxdPtr = 0x534, RxdMaxcnt = 0x538,
            TxdPtr = 0x544, TxdMaxcnt = 0x548;
        private const uint Enabled = 8, EndRxStartRx = 1 << 5, BitsPerByte = 10, BatchBytes = 32;
        private const uint RamStart = 0x20000000, RamEnd = 0x20040000;
    }

    // Renode's own PPI holds tasks back until the quantum ends. The chip's passes them on at once.
    public class NrfPpi : IDoubleWordPeripheral, IKnownSize
    {
        public NrfPpi(IMachine machine)
        {
            bus = machine.SystemBus;
        }

        public long Size => 0x1000;

        public void Reset()
        {
            enabled = 0;
            Array.Clear(endpoints);
        }

        public uint ReadDoubleWord(long offset)
        {
            this.LogUnhandledRead(offset);
            return 0;
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            var index = (offset - FirstEndpoint) / 4;
            if(offset == Chenset)
            {
                enabled |= value;
            }
            else if(offset >= FirstEndpoint && index < endpoints.Length)
            {
                endpoints[index] = value;
                if(bus.WhatPeripheralIsAt(value) is INRFEventProvider source && sources.Add(source))
                {
                    source.EventTriggered += eventOffset => Route((value & ~0xFFFu) + eventOffset);
                }
            }
            else
            {
                this.LogUnhandledWrite(offset, value);
            }
        }

        private void Route(uint eventAddress)
        {
            for(var channel = 0; channel < Channels; channel++)
            {
                if((enabled >> channel & 1) != 0 && endpoints[2 * channel] == eventAddress)
                {
                    bus.WriteDoubleWord(endpoints[2 * channel + 1], 1);
                }
            }
        }

        private uint enabled;
        private readonly uint[] endpoints = new uint[2 * Channels]; // An event, then its task.
        private readonly HashSet<INRFEventProvider> sources = new HashSet<INRFEventProvider>();
        private readonly IBusController bus;

        private const int Channels = 20;
        private const long Chenset = 0x504, FirstEndpoint = 0x510;
    }

    // A TIMER in counter mode. Renode's own ignores BITMODE, and is slow to count.
    public class NrfCounter : IDoubleWordPeripheral, IKnownSize
    {
        public long Size => 0x1000;

        public void Reset()
        {
            running = false;
            mode = bitMode = count = captured = 0;
        }

        public uint ReadDoubleWord(long offset)
        {
            if(offset == Cc0)
            {
                return captured;
            }
            this.LogUnhandledRead(offset);
            return 0;
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case Start: running = true; break;
            case Count: count += running && mode != TimerMode ? 1u : 0u; break;
            case Capture0: captured = count & Masks[bitMode]; break;
            case Mode: mode = value & 3; break;
            case BitMode: bitMode = value & 3; break;
            default: this.LogUnhandledWrite(offset, value); break;
            }
        }

        private bool running;
        private uint mode, bitMode, count, captured;

        private static readonly uint[] Masks = { 0xFFFF, 0xFF, 0xFFFFFF, 0xFFFFFFFF };
        private const uint TimerMode = 0;
        private const long Start = 0x000, Count = 0x008, Capture0 = 0x040, Mode = 0x504,
            BitMode = 0x508, Cc0 = 0x540;
    }

    // Renode's own generator repeats itself after a reset. This one draws on the host's.
    public class NrfRng : IDoubleWordPeripheral, IKnownSize
    {
        public long Size => 0x1000;

        public void Reset() => running = false;

        public uint ReadDoubleWord(long offset)
        {
            switch(offset)
            {
            case ValueReady: return running ? 1u : 0u;
            case Value: return running ? RandomNumberGenerator.GetBytes(1)[0] : 0u;
            default: this.LogUnhandledRead(offset); return 0;
            }
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case Start: running = true; break;
            case Stop: running = false; break;
            case ValueReady: case Config: break;
            default: this.LogUnhandledWrite(offset, value); break;
            }
        }

        private bool running;

        private const long Start = 0x000, Stop = 0x004, ValueReady = 0x100, Config = 0x504,
            Value = 0x508;
    }

    // The modem's end of DTR, which is active low.
    public class NrfDtrLine : IGPIOReceiver
    {
        public bool On { get; private set; }

        public void RecordHangUps(string path)
        {
            this.path = path;
            File.AppendAllText(path, "");
        }

        public void Reset()
        {
            driven = false;
            HangUp();
        }

        // Renode shows a floating pin as low, so only a fall from high turns DTR on.
        public void OnGPIO(int number, bool high)
        {
            if(high && On)
            {
                HangUp();
            }
            driven |= high;
            On = driven && !high;
        }

        private void HangUp()
        {
            On = false;
            if(path != null)
            {
                File.AppendAllText(path, "h");
            }
        }

        private bool driven;
        private string path;
    }

    // An electricity meter's pulse output, with its pull-up. It goes on through the board's resets.
    public class NrfS0Output : IGPIOReceiver
    {
        public NrfS0Output(IMachine machine)
        {
            clock = new LimitTimer(machine.ClockSource, 1000, this, "phase", 1, eventEnabled: true);
            clock.LimitReached += NextPhase;
        }

        public GPIO Line { get; } = new GPIO();

        public int Pending => (phases.Count + (clock.Enabled ? 2 : 0)) / 2;

        public void Reset() { }

        public void OnGPIO(int number, bool value) { }

        public void Pulse(int count = 1, uint lowMs = 30, uint highMs = 30)
        {
            for(var i = 0; i < count; i++)
            {
                phases.Enqueue(lowMs);
                phases.Enqueue(highMs);
            }
            clock.Enabled = true;
        }

        // A GPIO port forgets its inputs at a reset, and hears only of changes.
        public void Drive()
        {
            foreach(var endpoint in Line.Endpoints)
            {
                endpoint.Receiver.OnGPIO(endpoint.Number, !low);
            }
        }

        private void NextPhase()
        {
            if(!phases.TryDequeue(out var ms))
            {
                clock.Enabled = false;
                return;
            }
            low = !low;
            Drive();
            clock.Limit = ms;
            clock.ResetValue();
        }

        private bool low;
        private readonly ConcurrentQueue<uint> phases = new ConcurrentQueue<uint>();
        private readonly LimitTimer clock;
    }
}
