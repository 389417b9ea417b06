# What the `ruby` command does once the interpreter is up.
# ARGV is the directory, pairs of -e, -r or -I and a value, "--", and then the script and its arguments.
lambda do
  # The library cannot be shut down, so it would never call these.
  at_exits = []
  Kernel.send(:remove_method, :at_exit)
  Kernel.send(:define_method, :at_exit) { |&block| at_exits.push(block).last }
  Kernel.send(:private, :at_exit)

  status = 0
  # Each step goes on to the next from within its `rescue`, so that `$!` tells an `at_exit` how the script ended.
  attempt = nil
  go_on = lambda do
    attempt.call(&at_exits.pop) unless at_exits.empty?
    ObjectSpace.each_object(IO) { |stream| stream.flush rescue nil }
    exit!(status)
  end
  attempt = lambda do |&step|
    step.call
  rescue SystemExit => stop
    status = stop.status
    go_on.call
  rescue Exception => error
    own_frame = /\Aeval:|:in '(Kernel.eval|RubyVM::InstructionSequence.\w+)'\z/
    frames = error.backtrace&.grep_v(own_frame) || []
    error.set_backtrace(frames.empty? ? ["ruby"] : frames) unless error.frozen?
    STDERR.write(error.full_message(highlight: false))
    status = 1
    go_on.call
  else
    go_on.call
  end

  attempt.call do
    directory = ARGV.shift
    Dir.chdir(directory) unless directory.empty?
    options = Hash.new { |all, flag| all[flag] = [] }
    while (flag = ARGV.shift) != "--"
      options[flag] << ARGV.shift
    end
    $LOAD_PATH.unshift(*options["-I"].map { |path| File.expand_path(path) })
    options["-r"].each { |library| require library }
    end_mark = /^__END__\r?(\n|\z)/
    if options["-e"].any?
      eval(options["-e"].join("\n"), TOPLEVEL_BINDING, "-e")
    elsif (script = ARGV.shift || "-") == "-"
      $0 = script
      source = STDIN.read
      if (ending = source.b.match(end_mark))
        require "stringio"
        Object.const_set(:DATA, StringIO.new(source.byteslice(ending.end(0)..)))
      end
      eval(source, TOPLEVEL_BINDING, script)
    else
      $0 = script
      if (ending = File.binread(script).match(end_mark))
        Object.const_set(:DATA, File.open(script).tap { |file| file.seek(ending.end(0)) })
      end
      RubyVM::InstructionSequence.compile_file(script).eval
    end
  end
end.call
