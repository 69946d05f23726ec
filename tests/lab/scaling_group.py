"""A group in moto's Auto Scaling, with a queue for the notices of its hooks."""

import json
import secrets

from tests.lab.moto import REGION


class Group:
    def __init__(self, moto, hooks, size=2):
        self.name, self.hooks = f"g{secrets.token_hex(4)}", hooks
        self.sqs, self.ec2, self.scaling = map(moto.client, ("sqs", "ec2", "autoscaling"))
        self.url = self.sqs.create_queue(QueueName=self.name)["QueueUrl"]
        self.scaling.create_launch_configuration(
            LaunchConfigurationName=self.name, ImageId="ami-12345678", InstanceType="t3.micro"
        )
        self.scaling.create_auto_scaling_group(
            AutoScalingGroupName=self.name,
            LaunchConfigurationName=self.name,
            MinSize=0,
            MaxSize=99,
            DesiredCapacity=size,
            AvailabilityZones=[f"{REGION}a"],
        )

    def members(self):
        [group] = self.scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])[
            "AutoScalingGroups"
        ]
        found = self.ec2.describe_instances(InstanceIds=[each["InstanceId"] for each in group["Instances"]])
        return {i["InstanceId"]: i["PrivateIpAddress"] for r in found["Reservations"] for i in r["Instances"]}

    def fire(self, transition, instance, **more):
        notice = self.hooks.fire(transition, self.name, instance, **more)
        self.send(notice)
        return notice

    def send(self, body):
        self.sqs.send_message(QueueUrl=self.url, MessageBody=json.dumps(body))

    def queued(self):
        """How many messages are visible, and how many hidden."""
        counts = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]), int(
            counts["ApproximateNumberOfMessagesNotVisible"]
        )
