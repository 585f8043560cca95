// Models for stm32l072.repl, where Renode's own would let a faulty driver pass, and the wiring.
using System;
using System.Collections.Concurrent;
using System.IO;
using System.Security.Cryptography;

using Antmicro.Renode.Backends.Terminals;
using Antmicro.Renode.Core;
using Antmicro.Renode.Logging;
using Antmicro.Renode.Logging.Profiling;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.Timers;
using Antmicro.Renode.Peripherals.UART;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.STM32L072
{
    // Receives at the baud rate, and sends at once. It has no overrun: Renode may fire a whole
    // quantum's timers before the core runs, so bytes that are due wait their turn.
    public class PacedUsart : IDoubleWordPeripheral, IKnownSize, IUART
    {
        public PacedUsart(IMachine machine, uint frequency)
        {
            this.frequency = frequency;
            pace = new LimitTimer(machine.ClockSource, frequency, this, "pace", limit: 1,
                eventEnabled: true, autoUpdate: true);
            pace.LimitReached += Arrive;
        }

        // A terminal's name is global, so a script that is included twice cannot give it one.
        public void CreatePty(string path)
        {
            var terminal = new UartPtyTerminal(path, true);
            var emulation = EmulationManager.Instance.CurrentEmulation;
            emulation.ExternalsManager.AddExternal(terminal, "pty" + Guid.NewGuid().ToString("N"));
            emulation.Connector.Connect(this, terminal);
        }

        // Bytes that are still on the wire go on arriving once the receiver is enabled again.
        public void Reset()
        {
            control1 = control2 = divisor = 0;
            pace.Enabled = false;
            arrived.Clear();
            UpdateInterrupt();
        }

        public void WriteChar(byte value)
        {
            wire.Enqueue(value);
            StartPacing();
        }

        public uint ReadDoubleWord(long offset)
        {
            switch(offset)
            {
            case CR1: return control1;
            case CR2: return control2;
            case BRR: return divisor;
            case ISR: return arrived.IsEmpty ? TXE : TXE | RXNE;
            case RDR:
                arrived.TryDequeue(out var value);
                UpdateInterrupt();
                return value;
            default:
                this.LogUnhandledRead(offset);
                return 0;
            }
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case CR1:
                control1 = value;
                StartPacing();
                UpdateInterrupt();
                break;
            case CR2: control2 = value; break;
            case BRR:
                divisor = value;
                pace.Limit = BitsPerByte * value;
                break;
            case ICR: break;
            case TDR when Has(UE | TE): CharReceived?.Invoke((byte)value); break;
            default: this.LogUnhandledWrite(offset, value); break;
            }
        }

        public event Action<byte> CharReceived;

        public GPIO IRQ { get; } = new GPIO();
        public long Size => 0x400;
        public uint BaudRate => divisor == 0 ? 0 : frequency / divisor;
        public Bits StopBits => Bits.One;
        public Parity ParityBit => Parity.None;

        private void StartPacing()
        {
            if(Has(UE | RE) && !wire.IsEmpty && !pace.Enabled)
            {
                pace.Enabled = true;
            }
        }

        private void Arrive()
        {
            if(wire.TryDequeue(out var value))
            {
                arrived.Enqueue(value);
                UpdateInterrupt();
                return;
            }
            pace.Enabled = false;
            StartPacing(); // Another thread may have just written.
        }

        private void UpdateInterrupt()
        {
            lock(arrived)
            {
                IRQ.Set((Has(RXNEIE) && !arrived.IsEmpty) || Has(TXEIE));
            }
        }

        private bool Has(uint bits) => (control1 & bits) == bits;

        private uint control1, control2, divisor;
        private readonly uint frequency;
        private readonly LimitTimer pace;
        private readonly ConcurrentQueue<byte> wire = new ConcurrentQueue<byte>();
        private readonly ConcurrentQueue<byte> arrived = new ConcurrentQueue<byte>();

        private const uint BitsPerByte = 10;
        private const long CR1 = 0x00, CR2 = 0x04, BRR = 0x0C, ISR = 0x1C, ICR = 0x20, RDR = 0x24, TDR = 0x28;
        private const uint UE = 1 << 0, RE = 1 << 2, TE = 1 << 3, RXNEIE = 1 << 5, TXEIE = 1 << 7;
        private const uint RXNE = 1 << 5, TXE = 1 << 7;
    }

    // TIM6 and TIM7, with a period of ARR + 1 and a prescaler that waits for an update event.
    public class BasicTimer : IDoubleWordPeripheral, IKnownSize
    {
        public BasicTimer(IMachine machine, uint frequency)
        {
            counter = new LimitTimer(machine.ClockSource, frequency, this, "counter", limit: 0x10000,
                direction: Direction.Ascending, eventEnabled: true);
            counter.LimitReached += () => UpdateEvent(true);
        }

        public void Reset()
        {
            counter.Reset();
            prescaler = 0;
            due = interruptEnabled = onlyOverflowInterrupts = false;
            IRQ.Unset();
        }

        public uint ReadDoubleWord(long offset)
        {
            if(offset != SR)
            {
                this.LogUnhandledRead(offset);
            }
            return offset == SR && due ? 1u : 0u;
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            var lowBit = (value & 1) != 0;
            switch(offset)
            {
            case CR1:
                counter.Enabled = lowBit;
                onlyOverflowInterrupts = (value & URS) != 0;
                break;
            case DIER: interruptEnabled = lowBit; break;
            case SR: due &= lowBit; break;
            case EGR when lowBit:
                counter.Value = 0;
                UpdateEvent(!onlyOverflowInterrupts);
                break;
            case PSC: prescaler = (ushort)value; break;
            case ARR: counter.Limit = (ushort)value + 1u; break;
            default: this.LogUnhandledWrite(offset, value); break;
            }
            IRQ.Set(due && interruptEnabled);
        }

        public GPIO IRQ { get; } = new GPIO();
        public long Size => 0x400;

        private void UpdateEvent(bool interrupts)
        {
            counter.Divider = (ushort)(prescaler + 1);
            due |= interrupts;
            IRQ.Set(due && interruptEnabled);
        }

        private ushort prescaler;
        private bool due, interruptEnabled, onlyOverflowInterrupts;
        private readonly LimitTimer counter;

        private const long CR1 = 0x00, DIER = 0x0C, SR = 0x10, EGR = 0x14, PSC = 0x28, ARR = 0x2C;
        private const uint URS = 1 << 2;
    }

    // The flash controller: its locks, its error flags and, if asked, its slowness.
    public class FlashInterface : IDoubleWordPeripheral, IKnownSize
    {
        public FlashInterface(IMachine machine)
        {
            this.machine = machine;
            busy = new LimitTimer(machine.ClockSource, 1000000, this, "busy", limit: 1,
                eventEnabled: true, autoUpdate: true);
            busy.LimitReached += Finish;
            Reset();
        }

        public void Reset()
        {
            busy.Enabled = false;
            access = status = lastKey = 0;
            control = Locked;
        }

        public uint ReadDoubleWord(long offset)
        {
            switch(offset)
            {
            case ACR: return access;
            case PECR: return control;
            case SR:
                SpareTheHost();
                return status;
            default:
                this.LogUnhandledRead(offset);
                return 0;
            }
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            var unlocked = (control & PELOCK) == 0;
            switch(offset)
            {
            case ACR: access = value; break;
            case PECR when unlocked: control = (value & PELOCK) != 0 ? Locked : value | (control & Locked); break;
            case PEKEYR: TakeKey(value, 0x89ABCDEF, 0x02030405, PELOCK); break;
            case PRGKEYR when unlocked: TakeKey(value, 0x8C9DAEBF, 0x13141516, PRGLOCK); break;
            case SR: status &= ~value | BSY; break;
            default: this.LogUnhandledWrite(offset, value); break;
            }
        }

        public uint BusyMicroseconds { get; set; }
        public long Size => 0x400;

        internal void Store(byte[] cells, int offset, byte[] value)
        {
            if((control & (PELOCK | PRGLOCK)) != 0)
            {
                Refuse(WRPERR, "the flash is locked");
            }
            else if(value.Length != 4)
            {
                Refuse(SIZERR, "it is not a word");
            }
            else if((control & (ERASE | PROG)) == (ERASE | PROG))
            {
                Array.Clear(cells, offset - offset % PageBytes, PageBytes);
                Begin();
            }
            else if(BitConverter.ToUInt32(cells, offset) != 0)
            {
                Refuse(NOTZEROERR, "the word is not erased");
            }
            else
            {
                value.CopyTo(cells, offset);
                Begin();
            }
        }

        // Polling at full speed would take the host a second for every word.
        private void SpareTheHost()
        {
            if((status & BSY) != 0 && machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                ((BaseCPU)cpu).SkipTime(TimeInterval.FromMicroseconds(50));
            }
        }

        private void TakeKey(uint key, uint first, uint second, uint opens)
        {
            if(lastKey == first && key == second)
            {
                control &= ~opens;
            }
            lastKey = key;
        }

        private void Refuse(uint flag, string reason)
        {
            this.Log(LogLevel.Warning, "A write is refused: {0}", reason);
            status |= flag;
        }

        private void Begin()
        {
            if(BusyMicroseconds == 0)
            {
                status |= EOP;
                return;
            }
            status |= BSY;
            busy.Limit = BusyMicroseconds;
            busy.Enabled = true;
        }

        private void Finish()
        {
            busy.Enabled = false;
            status = (status & ~BSY) | EOP;
        }

        private uint access, control, status, lastKey;
        private readonly IMachine machine;
        private readonly LimitTimer busy;

        private const int PageBytes = 128;
        private const long ACR = 0x00, PECR = 0x04, PEKEYR = 0x0C, PRGKEYR = 0x10, SR = 0x18;
        private const uint PELOCK = 1 << 0, PRGLOCK = 1 << 1, OPTLOCK = 1 << 2, PROG = 1 << 3, ERASE = 1 << 9;
        private const uint Locked = PELOCK | PRGLOCK | OPTLOCK;
        private const uint BSY = 1 << 0, EOP = 1 << 1, WRPERR = 1 << 8, SIZERR = 1 << 10, NOTZEROERR = 1 << 16;
    }

    // The core's stores go through the controller. LoadBinary and ReadBytes go round it, as a probe.
    public class FlashBank : IBytePeripheral, IWordPeripheral, IDoubleWordPeripheral,
        IMultibyteWritePeripheral, IKnownSize
    {
        public FlashBank(int size, FlashInterface controller)
        {
            cells = new byte[size];
            this.controller = controller;
        }

        public void Reset()
        {
        }

        public byte ReadByte(long offset) => cells[offset];
        public ushort ReadWord(long offset) => BitConverter.ToUInt16(cells, (int)offset);
        public uint ReadDoubleWord(long offset) => BitConverter.ToUInt32(cells, (int)offset);

        public void WriteByte(long offset, byte value) => Store(offset, new[] { value });
        public void WriteWord(long offset, ushort value) => Store(offset, BitConverter.GetBytes(value));
        public void WriteDoubleWord(long offset, uint value) => Store(offset, BitConverter.GetBytes(value));

        public byte[] ReadBytes(long offset, int count, IPeripheral context = null)
        {
            var bytes = new byte[count];
            Array.Copy(cells, offset, bytes, 0, count);
            return bytes;
        }

        public void WriteBytes(long offset, byte[] bytes, int start, int count, IPeripheral context = null)
        {
            Array.Copy(bytes, start, cells, offset, count);
        }

        public void Save(string path) => File.WriteAllBytes(path, cells);

        public long Size => cells.Length;

        private void Store(long offset, byte[] value) => controller.Store(cells, (int)offset, value);

        private readonly byte[] cells;
        private readonly FlashInterface controller;
    }

    // Draws on the host's generator, so that no two machines, and no two boots, share a seed.
    public class RandomGenerator : IDoubleWordPeripheral, IKnownSize
    {
        public void Reset()
        {
            control = 0;
        }

        public uint ReadDoubleWord(long offset)
        {
            var enabled = (control & RNGEN) != 0;
            switch(offset)
            {
            case CR: return control;
            case SR: return !enabled ? 0 : SeedError ? DRDY | SECS | SEIS : DRDY;
            case DR when enabled: return BitConverter.ToUInt32(RandomNumberGenerator.GetBytes(4), 0);
            default:
                this.LogUnhandledRead(offset);
                return 0;
            }
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            if(offset == CR)
            {
                control = value;
            }
        }

        public bool SeedError { get; set; }
        public long Size => 0x400;

        private uint control;

        private const long CR = 0x00, SR = 0x04, DR = 0x08;
        private const uint RNGEN = 1 << 2, DRDY = 1 << 0, SECS = 1 << 2, SEIS = 1 << 6;
    }

    // A Cortex-M0+ faults on an unaligned access, and Renode's does not. Watching is slow.
    public class AlignmentWatch : IPeripheral
    {
        public AlignmentWatch(TranslationCPU cpu)
        {
            this.cpu = cpu;
        }

        public void Watch()
        {
            cpu.SetHookAtMemoryAccess((pc, operation, address, physicalAddress, width, value) =>
            {
                if(operation != MemoryOperation.InsnFetch && address % width != 0)
                {
                    this.Log(LogLevel.Error, "Unaligned access to 0x{0:X} at PC 0x{1:X}", address, pc);
                }
            });
        }

        public void Reset()
        {
        }

        private readonly TranslationCPU cpu;
    }

    // The modem's end of DTR, which is active low.
    public class HangupRecorder : IGPIOReceiver
    {
        public void RecordTo(string path)
        {
            this.path = path;
            dialled = false;
        }

        public void Reset()
        {
            Record();
        }

        public void OnGPIO(int number, bool high)
        {
            if(high && dialled)
            {
                Record();
            }
            dialled = !high;
        }

        private void Record()
        {
            dialled = false;
            if(path != null)
            {
                File.AppendAllText(path, ".");
            }
        }

        private string path;
        private bool dialled;
    }

    // An S0 output. The default is the fastest that the standard allows.
    public class PulseSource : IPeripheral
    {
        public PulseSource(IMachine machine, IGPIOReceiver port, int pin)
        {
            this.port = port;
            this.pin = pin;
            timer = new LimitTimer(machine.ClockSource, 1000, this, "level", limit: 1,
                eventEnabled: true, autoUpdate: true);
            timer.LimitReached += NextLevel;
        }

        public void Pulse(int count = 1, uint lowMs = 30, uint highMs = 30)
        {
            for(var i = 0; i < count; i++)
            {
                levels.Enqueue((false, lowMs));
                levels.Enqueue((true, highMs));
            }
            timer.Enabled = true;
        }

        // A reset of the port forgets the level, and its model has no pull-up.
        public void Drive()
        {
            port.OnGPIO(pin, high);
        }

        public void Reset()
        {
        }

        public int Pending => (levels.Count + 1) / 2;

        private void NextLevel()
        {
            if(levels.TryDequeue(out var level))
            {
                high = level.High;
                timer.Limit = level.Ms;
                Drive();
                return;
            }
            timer.Limit = 1;
            timer.Enabled = false;
            if(!levels.IsEmpty) // The monitor has just added some, from its own thread.
            {
                timer.Enabled = true;
            }
        }

        private bool high = true;
        private readonly IGPIOReceiver port;
        private readonly int pin;
        private readonly LimitTimer timer;
        private readonly ConcurrentQueue<(bool High, uint Ms)> levels = new ConcurrentQueue<(bool, uint)>();
    }
}
